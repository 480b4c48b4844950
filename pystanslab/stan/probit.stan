// Log probability of a success (sign 1) or a failure (sign -1) under the probit link.
// Phi underflows near -38, so below -35 its logarithm is continued as a parabola: its Taylor
// series there, with slope 35.028525 and half-curvature 0.499594. It levels off 1400 further on,
// near -1e6, so that one row cannot swamp a running total.
vector row_log_lik(vector eta, vector sign) {
  vector[rows(eta)] x = sign .* eta;
  vector[rows(eta)] inside = fmax(x, -35);
  vector[rows(eta)] beyond = fmin(inside - x, 1400);
  return log(0.5 * erfc(-inside / sqrt2())) - beyond .* (35.028525 + 0.499594 * beyond);
}

// Its first derivative in eta, and minus its second.
matrix row_slopes(vector eta, vector sign) {
  vector[rows(eta)] x = fmax(sign .* eta, -35);
  // The inverse Mills ratio.
  vector[rows(eta)] ratio = sqrt(2 / pi()) * exp(-0.5 * square(x)) ./ erfc(-x / sqrt2());
  return append_col(sign .* (ratio + x - sign .* eta), ratio .* (ratio + x));
}
