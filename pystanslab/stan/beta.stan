// One of the beta's two shapes: the precision phi times the mean, whose logit is eta.
vector part(vector eta, vector phi) {
  return phi .* inv_logit(fmin(fmax(eta, -100), 100));
}

// The part of the log density of y that depends on eta.
vector row_log_lik(vector eta, vector y, vector phi) {
  return part(eta, phi) .* log(y) + part(-eta, phi) .* log1m(y)
         - lgamma(part(eta, phi)) - lgamma(part(-eta, phi)) + lgamma(phi);
}

// The rest of it.
vector row_constant(vector y, vector phi) {
  return -log(y) - log1m(y);
}

// Its first derivative in eta, and the Fisher information: the second derivative can be positive.
matrix row_slopes(vector eta, vector y, vector phi) {
  return append_col(part(eta, phi) .* part(-eta, phi) ./ phi
                    .* (logit(y) - digamma(part(eta, phi)) + digamma(part(-eta, phi))),
                    square(part(eta, phi) .* part(-eta, phi) ./ phi)
                    .* (trigamma(part(eta, phi)) + trigamma(part(-eta, phi))));
}
