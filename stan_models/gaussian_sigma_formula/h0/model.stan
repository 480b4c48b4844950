// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu
//   log(sigma) = offset_sigma + X_sigma b_sigma
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//
// There are no group effects to integrate out.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  int<lower=1> K_sigma;  // coefficients of sigma
  vector[K_sigma] centre_sigma;  // a rough estimate
  matrix[K_sigma, K_sigma] basis_sigma;  // triangular, in some order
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
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_sigma_root * z_sigma + default_sigma_shift)
            + default_sigma_log_det;
  target += sum(log(diagonal(basis_sigma)));  // Jacobian
  // Likelihood
  vector[N] residual = row_y - row_W * z_mu;
  vector[N] log_sigma = base_sigma + W_sigma * z_sigma;
  target += normal_lpdf(residual | 0, exp(log_sigma));
}
