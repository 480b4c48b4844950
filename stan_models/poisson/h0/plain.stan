// Written by pystanslab. The plain model. The target integrates to the marginal likelihood.
//
//   y ~ Poisson(mu), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
data {
  int<lower=1> N;  // rows
  array[N] int<lower=0> y;  // the response
  int<lower=1> K_mu;  // coefficients of mu
  int<lower=1> K_normal_mu;  // coefficients with a Normal prior
  array[K_normal_mu] int normal_mu_at;  // which ones
  vector[K_normal_mu] normal_mu_mean;  // each one's mean
  vector[K_normal_mu] normal_mu_sd;  // each one's sd
  matrix[N, K_mu] X_mu;  // the design matrix
}
parameters {
  vector[K_mu] b_mu;  // coefficients
}
model {
  // Priors
  target += normal_lpdf(b_mu[normal_mu_at] | normal_mu_mean, normal_mu_sd);
  // Likelihood
  vector[N] eta = X_mu * b_mu;
  vector[N] mu = exp(eta);
  target += poisson_lpmf(y | mu);
}
