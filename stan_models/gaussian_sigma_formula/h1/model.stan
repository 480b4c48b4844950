// Written by pystanslab. The target integrates to the marginal likelihood.
functions {
  // Sums over the rows of each group. Rows are sorted by group, and group g has rows
  // start[g] to start[g + 1] - 1.
  vector group_sum(vector x, array[] int start) {
    int N = rows(x);
    return csr_matrix_times_vector(size(start) - 1, N, rep_vector(1, N),
                                   linspaced_int_array(N, 1, N), start, x);
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // upper triangular
  int<lower=1> K_sigma;  // coefficients of sigma
  vector[K_sigma] centre_sigma;  // a rough estimate
  matrix[K_sigma, K_sigma] basis_sigma;  // upper triangular
  real<lower=0> tau_unit;  // keeps w_tau near 0
  real tau_prior_df;  // of its HalfStudentT prior
  real tau_prior_scale;  // of its HalfStudentT prior
  int<lower=1> K_default_mu;  // coefficients with the default prior
  matrix[K_default_mu, K_mu] default_mu_root;  // root of its precision
  vector[K_default_mu] default_mu_shift;  // centres it
  real default_mu_log_det;  // normalises it in b_mu
  int<lower=1> K_default_sigma;  // coefficients with the default prior
  matrix[K_default_sigma, K_sigma] default_sigma_root;  // root of its precision
  vector[K_default_sigma] default_sigma_shift;  // centres it
  real default_sigma_log_det;  // normalises it in b_sigma
  int<lower=1> N;  // rows
  vector[N] row_y;  // residuals at centre_mu
  matrix[N, K_mu] row_W;  // the same of X * basis_mu
  vector[N] base_sigma;  // offset + X * centre_sigma
  matrix[N, K_sigma] W_sigma;  // X * basis_sigma
  int<lower=1> G;  // groups
  array[N] int group;  // each row's group, in rising order
  array[G + 1] int start;  // each group's first row
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
  real w_tau;  // tau on a log scale
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
  real log_x_tau = log(tau_unit) + w_tau;
  real x_tau = exp(log_x_tau);  // tau, which the prior describes
  real tau = x_tau;
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_sigma_root * z_sigma + default_sigma_shift)
            + default_sigma_log_det;
  target += sum(log(diagonal(basis_sigma)));  // Jacobian
  target += student_t_lpdf(x_tau | tau_prior_df, 0, tau_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau;  // Jacobian
  // Likelihood, with the group effects integrated out exactly
  vector[N] residual = row_y - row_W * z_mu;
  vector[N] log_sigma = base_sigma + W_sigma * z_sigma;
  vector[N] weight = exp(-2 * log_sigma);
  vector[G] precision = group_sum(weight, start);
  vector[G] mean_residual = group_sum(weight .* residual, start) ./ precision;
  vector[G] inflation = 1 + square(tau) * precision;
  target += -0.5 * (N * log(2 * pi()) + 2 * sum(log_sigma) + sum(log(inflation))
                    + dot_product(weight, square(residual - mean_residual[group]))
                    + dot_product(precision ./ inflation, square(mean_residual)));
}
