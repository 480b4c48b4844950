// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1
//   log(sigma) = offset_sigma + X_sigma b_sigma
//   r_1 ~ Normal(0, tau), independently by group
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//   tau ~ HalfStudentT(tau_prior_df, tau_prior_scale)
//
// The group effects are integrated out exactly. A group's rows are jointly normal with covariance
// diag(sigma^2) + tau^2 1 1', whose inverse and determinant are in closed form (Sherman-Morrison).
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // A sparse matrix times x. Its entries are `value`, in the columns `column`, padded with zeros so
  // that rows of like length form a rectangle: runs[b] is one's number of rows and their length.
  // place[i] says where row i then stands, after a first place that is kept for empty rows.
  vector sparse_times(vector value, array[] int column, array[,] int runs, array[] int place,
                      vector x) {
    vector[rows(value)] terms = value .* x[column];
    vector[1 + sum(runs[ : , 1])] totals;
    totals[1] = 0;
    int filled = 1;
    int used = 0;
    for (b in 1 : size(runs)) {
      int n = runs[b, 1];
      int width = runs[b, 2];
      totals[filled + 1 : filled + n]
        = to_matrix(terms[used + 1 : used + n * width], n, width) * rep_vector(1, width);
      filled += n;
      used += n * width;
    }
    return totals[place];
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  int<lower=1> K_sigma;  // coefficients of sigma
  vector[K_sigma] centre_sigma;  // a rough estimate
  matrix[K_sigma, K_sigma] basis_sigma;  // triangular, in some order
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
  array[N] int group;  // each row's group
  array[3] int by_group_size;  // by_group sums within groups
  vector[by_group_size[1]] by_group_value;  // its entries
  array[by_group_size[1]] int by_group_column;  // each entry's column
  array[by_group_size[2], 2] int by_group_runs;  // rectangles of rows
  array[by_group_size[3]] int by_group_place;  // of each row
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
  vector[G] precision = sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, weight);
  vector[G] mean_residual
    = sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, weight .* residual) ./ precision;
  vector[G] inflation = 1 + square(tau) * precision;
  target += -0.5 * (N * log(2 * pi()) + 2 * sum(log_sigma) + sum(log(inflation))
                    + dot_product(weight, square(residual - mean_residual[group]))
                    + dot_product(precision ./ inflation, square(mean_residual)));
}
