// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu
//   log(sigma) = b_sigma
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
  int<lower=1> R;  // rows of the factors
  vector[R] factor_y;  // QR factors of the residual at centre_mu, which keep its sums of squares
  matrix[R, K_mu] factor_W;  // the same of X * basis_mu
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
  real sigma = exp(b_sigma[1]);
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
  target += -0.5 * (N * log(2 * pi()) + dot_self((factor_y - factor_W * z_mu) / sigma))
            - N * log(sigma);
}
