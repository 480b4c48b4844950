// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Binomial(trials, mu), independently in each row
//   logit(mu) = eta
//   eta = offset_mu + X_mu b_mu
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
//
// There are no group effects to integrate out.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // Log probability of a success (sign 1) or a failure (sign -1) under the logit link.
  vector row_log_lik(vector eta, vector sign) {
    return log_inv_logit(sign .* eta);
  }

  // Its first derivative in eta, and minus its second.
  matrix row_slopes(vector eta, vector sign) {
    vector[rows(eta)] other = inv_logit(-sign .* eta);
    return append_col(sign .* other, other .* (1 - other));
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  int<lower=1> K_normal_mu;  // coefficients with a Normal prior
  array[K_normal_mu] int normal_mu_at;  // which ones
  vector[K_normal_mu] normal_mu_mean;  // each one's mean
  vector[K_normal_mu] normal_mu_sd;  // each one's sd
  int<lower=1> N;  // distinct rows, successes apart from failures
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] sign;  // 1 for successes, -1 for failures
  vector[N] count;  // trials that the row stands for
  real constant;  // sum of the log binomial coefficients
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
}
model {
  // Priors, with every constant kept
  target += normal_lpdf(b_mu[normal_mu_at] | normal_mu_mean, normal_mu_sd);
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  // Likelihood
  vector[N] eta = base_mu + W_mu * z_mu;
  target += constant + sum(count .* row_log_lik(eta, sign));
}
