// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ StudentT(nu, mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu
//   log(sigma) = b_sigma
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//   nu - 2 ~ LogNormal(nu_prior_mu, nu_prior_sigma)
//
// There are no group effects to integrate out.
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
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
  real w_nu;  // nu on a log scale
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
  real sigma = exp(b_sigma[1]);
  real log_x_nu = log(nu_unit) + w_nu;
  real x_nu = exp(log_x_nu);  // nu - 2, which the prior describes
  real nu = 2 + x_nu;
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
  // Likelihood
  vector[N] row_sigma = rep_vector(sigma, N);
  vector[N] row_nu = rep_vector(nu, N);
  vector[N] eta = base_mu + W_mu * z_mu;
  target += sum(row_constant(y, row_sigma, row_nu)) + sum(row_log_lik(eta, y, row_sigma, row_nu));
}
