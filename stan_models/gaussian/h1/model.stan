// Written by pystanslab. The target integrates to the marginal likelihood.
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
// The group effects are integrated out exactly. The rows split into independent strata: contrasts
// within groups, of variance sigma^2, and the scaled means of the groups of each size n, of
// variance sigma^2 + n tau^2. The data hold only QR factors of the strata, which keep their sums
// of squares.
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
  real<lower=0> tau_unit;  // keeps w_tau near 0
  real tau_prior_df;  // of its HalfStudentT prior
  real tau_prior_scale;  // of its HalfStudentT prior
  int<lower=1> K_default_mu;  // coefficients with the default prior
  matrix[K_default_mu, K_mu] default_mu_root;  // root of its precision
  vector[K_default_mu] default_mu_shift;  // centres it
  real default_mu_log_det;  // normalises it in b_mu
  int<lower=1> K_default_sigma;  // coefficients with the default prior
  matrix[K_default_sigma, K_sigma] default_sigma_root;  // root of its precision
  vector[K_default_sigma] default_sigma_shift;  // centres it
  real default_sigma_log_det;  // normalises it in b_sigma
  int<lower=1> R;  // rows of the factors
  vector[R] factor_y;  // QR factors of the residual at centre_mu, which keep its sums of squares
  matrix[R, K_mu] factor_W;  // the same of X * basis_mu
  int<lower=1> S;  // strata: within groups, then by size
  vector[S] group_size;  // 0 for the first stratum
  vector[S] degrees;  // degrees of freedom
  array[R] int stratum;  // of each row of the factors
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
  real w_tau;  // tau on a log scale
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
  real sigma = exp(b_sigma[1]);
  real log_x_tau = log(tau_unit) + w_tau;
  real x_tau = exp(log_x_tau);  // tau, which the prior describes
  real tau = x_tau;
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_sigma_root * z_sigma + default_sigma_shift)
            + default_sigma_log_det;
  target += sum(log(diagonal(basis_sigma)));  // Jacobian
  target += student_t_lpdf(x_tau | tau_prior_df, 0, tau_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau;  // Jacobian
  // Likelihood, with the group effects integrated out exactly
  vector[S] stratum_variance = square(sigma) + group_size * square(tau);
  target += -0.5 * (dot_product(degrees, log(2 * pi() * stratum_variance))
                    + sum(square(factor_y - factor_W * z_mu) ./ stratum_variance[stratum]));
}
