// Log probability of a success (sign 1) or a failure (sign -1) under the logit link.
vector row_log_lik(vector eta, vector sign) {
  return log_inv_logit(sign .* eta);
}

// Its first derivative in eta, and minus its second.
matrix row_slopes(vector eta, vector sign) {
  vector[rows(eta)] other = inv_logit(-sign .* eta);
  return append_col(sign .* other, other .* (1 - other));
}
