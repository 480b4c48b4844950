// The part of each group's log-likelihood that depends on its effect u. It needs only the
// group's total count and the log of its total expected count at u = 0.
vector group_log_lik(vector u, vector log_expected, vector total) {
  return total .* u - exp(fmin(log_expected + u, 300));
}

// Its first derivative in u, and minus its second.
matrix group_slopes(vector u, vector log_expected, vector total) {
  vector[rows(u)] expected = exp(fmin(log_expected + u, 300));
  return append_col(total - expected, expected);
}
