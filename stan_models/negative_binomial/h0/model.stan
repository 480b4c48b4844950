// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ NegativeBinomial(mean mu, variance mu + mu^2 / shape), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu
//   log(shape) = b_shape
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_shape ~ MultiNormal, the default, where no other prior is given
//
// There are no group effects to integrate out.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // The part of the log probability of the count y that depends on the log mean eta.
  vector row_log_lik(vector eta, vector y, vector shape) {
    return -y .* log1p_exp(log(shape) - eta) - shape .* log1p_exp(eta - log(shape));
  }

  // The rest of it.
  vector row_constant(vector y, vector shape) {
    return -lbeta(y + 1, shape) - log(y + shape);
  }

  // Its first derivative in eta, and minus its second.
  matrix row_slopes(vector eta, vector y, vector shape) {
    return append_col(y .* inv_logit(log(shape) - eta) - shape .* inv_logit(eta - log(shape)),
                      (y + shape) .* inv_logit(eta - log(shape)) .* inv_logit(log(shape) - eta));
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  int<lower=1> K_shape;  // coefficients of shape
  vector[K_shape] centre_shape;  // a rough estimate
  matrix[K_shape, K_shape] basis_shape;  // triangular, in some order
  int<lower=1> K_default_mu;  // coefficients with the default prior
  matrix[K_default_mu, K_mu] default_mu_root;  // root of its precision
  vector[K_default_mu] default_mu_shift;  // centres it
  real default_mu_log_det;  // normalises it in b_mu
  int<lower=1> K_default_shape;  // coefficients with the default prior
  matrix[K_default_shape, K_shape] default_shape_root;  // root of its precision
  vector[K_default_shape] default_shape_shift;  // centres it
  real default_shape_log_det;  // normalises it in b_shape
  int<lower=1> N;  // rows
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] y;  // the response
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_shape] z_shape;  // centred, scaled coefficients
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_shape] b_shape = centre_shape + basis_shape * z_shape;  // coefficients
  real shape = exp(fmin(fmax(b_shape[1], -300), 300));
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_shape_root * z_shape + default_shape_shift)
            + default_shape_log_det;
  target += sum(log(diagonal(basis_shape)));  // Jacobian
  // Likelihood
  vector[N] row_shape = rep_vector(shape, N);
  vector[N] eta = base_mu + W_mu * z_mu;
  target += sum(row_constant(y, row_shape)) + sum(row_log_lik(eta, y, row_shape));
}
