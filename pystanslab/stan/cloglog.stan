// Log probability of a success (sign 1) or a failure (sign -1) under the cloglog link.
// Below eta = -30 that of a success is eta itself. Above 14 a failure is as good as impossible.
vector row_log_lik(vector eta, vector sign) {
  vector[rows(eta)] hazard = exp(fmin(fmax(eta, -30), 14));
  return 0.5 * ((1 + sign) .* (log1m_exp(-hazard) + fmin(eta + 30, 0)) - (1 - sign) .* hazard);
}

// Its first derivative in eta, and minus its second.
matrix row_slopes(vector eta, vector sign) {
  vector[rows(eta)] hazard = exp(fmin(fmax(eta, -30), 14));
  vector[rows(eta)] ratio = hazard .* exp(-hazard) ./ -expm1(-hazard);
  vector[rows(eta)] success = 0.5 * (1 + sign);
  vector[rows(eta)] failure = (1 - success) .* hazard;
  return append_col(success .* ratio - failure,
                    success .* ratio .* (ratio + hazard - 1) + failure);
}
