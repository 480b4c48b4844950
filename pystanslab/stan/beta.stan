// One of the beta's two shapes: the precision phi times the mean, whose logit is eta.
// Holding eta within 100 of zero keeps the shape from underflowing, where lgamma is infinite.
vector beta_shape(vector eta, vector phi) {
  return phi .* inv_logit(fmin(fmax(eta, -100), 100));
}

// The part of the log density of y that depends on eta.
vector row_log_lik(vector eta, vector y, vector phi) {
  return beta_shape(eta, phi) .* log(y) + beta_shape(-eta, phi) .* log1m(y)
         - lgamma(beta_shape(eta, phi)) - lgamma(beta_shape(-eta, phi)) + lgamma(phi);
}

// The rest of it.
vector row_constant(vector y, vector phi) {
  return -log(y) - log1m(y);
}

// Its first derivative in eta, and the Fisher information: the second derivative can be positive.
matrix row_slopes(vector eta, vector y, vector phi) {
  return append_col(beta_shape(eta, phi) .* beta_shape(-eta, phi) ./ phi
                    .* (logit(y) - digamma(beta_shape(eta, phi))
                        + digamma(beta_shape(-eta, phi))),
                    square(beta_shape(eta, phi) .* beta_shape(-eta, phi) ./ phi)
                    .* (trigamma(beta_shape(eta, phi)) + trigamma(beta_shape(-eta, phi))));
}
