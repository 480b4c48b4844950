// Written by pystanslab. The plain model. The target integrates to the marginal likelihood.
//
//   y ~ NegativeBinomial(mean mu, variance mu + mu^2 / shape), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu
//   log(shape) = b_shape
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_shape ~ MultiNormal, the default, where no other prior is given
data {
  int<lower=1> N;  // rows
  array[N] int<lower=0> y;  // the response
  int<lower=1> K_mu;  // coefficients of mu
  int<lower=1> K_default_mu;  // coefficients with the default prior
  vector[K_default_mu] default_mu_mean;  // its mean
  matrix[K_default_mu, K_default_mu] default_mu_L;  // its covariance is L * L'
  int<lower=1> K_shape;  // coefficients of shape
  int<lower=1> K_default_shape;  // coefficients with the default prior
  vector[K_default_shape] default_shape_mean;  // its mean
  matrix[K_default_shape, K_default_shape] default_shape_L;  // its covariance is L * L'
  matrix[N, K_mu] X_mu;  // the design matrix
}
parameters {
  vector[K_mu] b_mu;  // coefficients
  vector[K_shape] b_shape;  // coefficients
}
transformed parameters {
  real shape = exp(b_shape[1]);
}
model {
  // Priors
  target += multi_normal_cholesky_lpdf(
    b_mu | default_mu_mean, default_mu_L);
  target += multi_normal_cholesky_lpdf(
    b_shape | default_shape_mean, default_shape_L);
  // Likelihood
  vector[N] eta = X_mu * b_mu;
  vector[N] mu = exp(eta);
  target += neg_binomial_2_lpmf(y | mu, shape);
}
