// Written by pystanslab. The plain model. The target integrates to the marginal likelihood.
//
//   y ~ Poisson(mu), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1 + Z_2 r_2
//   r_1 ~ MultiNormal(0, S cor_1 S'), independently by group,
//     where S = diag(tau_1, tau_2)
//   r_2 ~ Normal(0, tau_3), independently by group
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
//   tau_1 ~ HalfNormal(tau_1_prior_scale)
//   tau_2 ~ HalfStudentT(tau_2_prior_df, tau_2_prior_scale)
//   tau_3 ~ HalfStudentT(tau_3_prior_df, tau_3_prior_scale)
//   cor_1 ~ LKJ(cor_1_eta)
//
// Nothing is integrated out. The group effects are parameters, in the non-centred form: each r is
// a root of its covariance times a standard normal v.
data {
  int<lower=1> N;  // rows
  array[N] int<lower=0> y;  // the response
  int<lower=1> K_mu;  // coefficients of mu
  int<lower=1> K_normal_mu;  // coefficients with a Normal prior
  array[K_normal_mu] int normal_mu_at;  // which ones
  vector[K_normal_mu] normal_mu_mean;  // each one's mean
  vector[K_normal_mu] normal_mu_sd;  // each one's sd
  real tau_1_prior_scale;  // of its HalfNormal prior
  real tau_2_prior_df;  // of its HalfStudentT prior
  real tau_2_prior_scale;  // of its HalfStudentT prior
  real tau_3_prior_df;  // of its HalfStudentT prior
  real tau_3_prior_scale;  // of its HalfStudentT prior
  real<lower=0> cor_1_eta;  // of its LKJ prior
  int<lower=1> G_1;  // groups of factor 1
  array[N] int<lower=1, upper=G_1> group_1;  // by row
  int<lower=1> G_2;  // groups of factor 2
  array[N] int<lower=1, upper=G_2> group_2;  // by row
  matrix[N, 2] Z_1;  // the columns that r_1 multiplies
  matrix[N, K_mu] X_mu;  // the design matrix
}
parameters {
  vector[K_mu] b_mu;  // coefficients
  real<lower=0> tau_1;  // tau_1, which the prior describes
  real<lower=0> tau_2;  // tau_2, which the prior describes
  real<lower=0> tau_3;  // tau_3, which the prior describes
  cholesky_factor_corr[2] L_cor_1;  // of cor_1
  matrix[G_1, 2] v_1;  // r_1, standardised
  vector[G_2] v_2;  // r_2, standardised
}
transformed parameters {
  matrix[G_1, 2] r_1 = v_1
    * diag_pre_multiply([tau_1, tau_2]', L_cor_1)';  // group effects
  vector[G_2] r_2 = tau_3 * v_2;  // group effects
}
model {
  // Priors
  target += normal_lpdf(b_mu[normal_mu_at] | normal_mu_mean, normal_mu_sd);
  target += normal_lpdf(tau_1 | 0, tau_1_prior_scale) + log(2);
  target += student_t_lpdf(tau_2 | tau_2_prior_df, 0, tau_2_prior_scale) + log(2);
  target += student_t_lpdf(tau_3 | tau_3_prior_df, 0, tau_3_prior_scale) + log(2);
  target += lkj_corr_cholesky_lpdf(L_cor_1 | cor_1_eta);
  target += std_normal_lpdf(to_vector(v_1));
  target += std_normal_lpdf(v_2);
  // Likelihood
  vector[N] eta = X_mu * b_mu
    + rows_dot_product(Z_1, r_1[group_1])
    + r_2[group_2];
  vector[N] mu = exp(eta);
  target += poisson_lpmf(y | mu);
}
generated quantities {
  matrix[2, 2] cor_1 = L_cor_1 * L_cor_1';  // correlations
}
