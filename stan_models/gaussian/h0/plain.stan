// Written by pystanslab. The plain model. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu
//   log(sigma) = b_sigma
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
data {
  int<lower=1> N;  // rows
  vector[N] y;  // the response
  int<lower=1> K_mu;  // coefficients of mu
  int<lower=1> K_default_mu;  // coefficients with the default prior
  vector[K_default_mu] default_mu_mean;  // its mean
  matrix[K_default_mu, K_default_mu] default_mu_L;  // its covariance is L * L'
  int<lower=1> K_sigma;  // coefficients of sigma
  int<lower=1> K_default_sigma;  // coefficients with the default prior
  vector[K_default_sigma] default_sigma_mean;  // its mean
  matrix[K_default_sigma, K_default_sigma] default_sigma_L;  // its covariance is L * L'
  matrix[N, K_mu] X_mu;  // the design matrix
}
parameters {
  vector[K_mu] b_mu;  // coefficients
  vector[K_sigma] b_sigma;  // coefficients
}
transformed parameters {
  real sigma = exp(b_sigma[1]);
}
model {
  // Priors
  target += multi_normal_cholesky_lpdf(
    b_mu | default_mu_mean, default_mu_L);
  target += multi_normal_cholesky_lpdf(
    b_sigma | default_sigma_mean, default_sigma_L);
  // Likelihood
  vector[N] eta = X_mu * b_mu;
  vector[N] mu = eta;
  target += normal_lpdf(y | mu, sigma);
}
