// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Poisson(mu), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
//
// There are no group effects to integrate out.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // Log probability of the count y at the log mean eta. It is measured from its value near the
  // top (eta = guess), so that large counts lose no precision.
  // Here and below, exponents stop at 300, so that neither they nor their squares overflow.
  vector row_log_lik(vector eta, vector y, vector guess) {
    return y .* (eta - guess) - exp(guess) .* expm1(fmin(eta - guess, 300));
  }

  // Its first derivative in eta, and minus its second.
  matrix row_slopes(vector eta, vector y) {
    return append_col(y - exp(fmin(eta, 300)), exp(fmin(eta, 300)));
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
  int<lower=1> N;  // rows
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] y;  // counts
  vector[N] log_y;  // log(y + 0.5)
  real constant;  // the log-likelihood at eta = log_y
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
  target += constant + sum(row_log_lik(eta, y, log_y));
}
