// Written by pystanslab. The plain model. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1
//   log(sigma) = b_sigma
//   r_1 ~ Normal(0, tau), independently by group
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//   tau ~ HalfStudentT(tau_prior_df, tau_prior_scale)
//
// Nothing is integrated out. The group effects are parameters, in the non-centred form: each r is
// a root of its covariance times a standard normal v.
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
  real tau_prior_df;  // of its HalfStudentT prior
  real tau_prior_scale;  // of its HalfStudentT prior
  int<lower=1> G_1;  // groups of factor 1
  array[N] int<lower=1, upper=G_1> group_1;  // by row
  matrix[N, K_mu] X_mu;  // the design matrix
}
parameters {
  vector[K_mu] b_mu;  // coefficients
  vector[K_sigma] b_sigma;  // coefficients
  real<lower=0> tau;  // tau, which the prior describes
  vector[G_1] v_1;  // r_1, standardised
}
transformed parameters {
  real sigma = exp(b_sigma[1]);
  vector[G_1] r_1 = tau * v_1;  // group effects
}
model {
  // Priors
  target += multi_normal_cholesky_lpdf(
    b_mu | default_mu_mean, default_mu_L);
  target += multi_normal_cholesky_lpdf(
    b_sigma | default_sigma_mean, default_sigma_L);
  target += student_t_lpdf(tau | tau_prior_df, 0, tau_prior_scale) + log(2);
  target += std_normal_lpdf(v_1);
  // Likelihood
  vector[N] eta = X_mu * b_mu
    + r_1[group_1];
  vector[N] mu = eta;
  target += normal_lpdf(y | mu, sigma);
}
