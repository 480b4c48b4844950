// Written by pystanslab. The plain model. The target integrates to the marginal likelihood.
//
//   y ~ Binomial(trials, mu), independently in each row
//   logit(mu) = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1
//   r_1 ~ Normal(0, tau), independently by group
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
//   tau ~ HalfNormal(tau_prior_scale)
//
// Nothing is integrated out. The group effects are parameters, in the non-centred form: each r is
// a root of its covariance times a standard normal v.
data {
  int<lower=1> N;  // rows
  array[N] int<lower=0> y;  // the response
  array[N] int<lower=0> trials;  // of which y are successes
  int<lower=1> K_mu;  // coefficients of mu
  int<lower=1> K_normal_mu;  // coefficients with a Normal prior
  array[K_normal_mu] int normal_mu_at;  // which ones
  vector[K_normal_mu] normal_mu_mean;  // each one's mean
  vector[K_normal_mu] normal_mu_sd;  // each one's sd
  real tau_prior_scale;  // of its HalfNormal prior
  int<lower=1> G_1;  // groups of factor 1
  array[N] int<lower=1, upper=G_1> group_1;  // by row
  matrix[N, K_mu] X_mu;  // the design matrix
}
parameters {
  vector[K_mu] b_mu;  // coefficients
  real<lower=0> tau;  // tau, which the prior describes
  vector[G_1] v_1;  // r_1, standardised
}
transformed parameters {
  vector[G_1] r_1 = tau * v_1;  // group effects
}
model {
  // Priors
  target += normal_lpdf(b_mu[normal_mu_at] | normal_mu_mean, normal_mu_sd);
  target += normal_lpdf(tau | 0, tau_prior_scale) + log(2);
  target += std_normal_lpdf(v_1);
  // Likelihood
  vector[N] eta = X_mu * b_mu
    + r_1[group_1];
  vector[N] mu = inv_logit(eta);
  target += binomial_lpmf(y | trials, mu);
}
