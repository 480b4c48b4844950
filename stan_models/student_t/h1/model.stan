// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ StudentT(nu, mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1
//   log(sigma) = b_sigma
//   r_1 ~ Normal(0, tau), independently by group
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//   nu - 2 ~ LogNormal(nu_prior_mu, nu_prior_sigma)
//   tau ~ HalfStudentT(tau_prior_df, tau_prior_scale)
//
// Each group's effect is integrated out by the trapezoidal rule, on an even grid over its whole
// prior. The integrand can have several modes, and the grid assumes nothing about their places.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // The part of the log density of y that depends on its centre eta.
  vector row_log_lik(vector eta, vector y, vector sigma, vector nu) {
    return -0.5 * (nu + 1) .* log1p(square((y - eta) ./ sigma) ./ nu);
  }

  // The rest of it.
  vector row_constant(vector y, vector sigma, vector nu) {
    return -lbeta(0.5 * nu, 0.5) - 0.5 * log(nu) - log(sigma);
  }

  // Its first derivative in eta, and the Fisher information: the second derivative can be positive.
  // Newton steps settle only if this is over half of the greatest curvature, (nu + 1) / (nu sigma^2).
  // So the last factor raises it to 0.55 of that, which matters below a nu of about 4. The factor is
  // a smooth maximum of 1 and the rise needed: their p-norm, with p = 16.
  matrix row_slopes(vector eta, vector y, vector sigma, vector nu) {
    return append_col((nu + 1) .* (y - eta) ./ (nu .* square(sigma) + square(y - eta)),
                      (nu + 1) ./ ((nu + 3) .* square(sigma))
                      .* exp(log1p_exp(16 * log(0.55 * (nu + 3) ./ nu)) / 16));
  }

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
  real<lower=0> nu_unit;  // keeps w_nu near 0
  real nu_prior_mu;  // of its LogNormal prior
  real nu_prior_sigma;  // of its LogNormal prior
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
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] y;  // the response
  int<lower=1> G;  // groups
  array[N] int group;  // each row's group
  array[3] int by_group_size;  // by_group sums within groups
  vector[by_group_size[1]] by_group_value;  // its entries
  array[by_group_size[1]] int by_group_column;  // each entry's column
  array[by_group_size[2], 2] int by_group_runs;  // rectangles of rows
  array[by_group_size[3]] int by_group_place;  // of each row
  vector[G] stagger;  // moves each group's grid a little
  vector[N] column;  // 1 for an intercept
  int<lower=1> Q;  // grid points
  vector[Q] node;  // in SDs of the effects
  real spacing;  // between them
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
  real w_nu;  // nu on a log scale
  real w_tau;  // tau on a log scale
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
  real sigma = exp(b_sigma[1]);
  real log_x_nu = log(nu_unit) + w_nu;
  real x_nu = exp(log_x_nu);  // nu - 2, which the prior describes
  real nu = 2 + x_nu;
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
  target += normal_lpdf(log_x_nu | nu_prior_mu, nu_prior_sigma) - log_x_nu;  // LogNormal
  target += log_x_nu;  // Jacobian
  target += student_t_lpdf(x_tau | tau_prior_df, 0, tau_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau;  // Jacobian
  // Likelihood, with each group's effect integrated out on an even grid
  vector[N] row_sigma = rep_vector(sigma, N);
  vector[N] row_nu = rep_vector(nu, N);
  vector[N] eta = base_mu + W_mu * z_mu;
  matrix[G, Q] term;
  for (q in 1 : Q) {
    term[ : , q] = -0.5 * square(node[q] + stagger)
      + sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, row_log_lik(eta + tau * (node[q] + stagger[group]) .* column, y, row_sigma, row_nu));
  }
  for (g in 1 : G) {
    target += log_sum_exp(term[g]);
  }
  target += sum(row_constant(y, row_sigma, row_nu)) + G * log(spacing / sqrt(2 * pi()));
}
