// The part of each group's log-likelihood that depends on its effect u. It needs only the
// group's total count, and the log of its total expected count at u = 0 (level). It is measured
// from its value near the top (guess), so that large counts lose no precision.
vector group_log_lik(vector u, vector level, vector total, vector guess) {
  return total .* (level + u - guess) - exp(guess) .* expm1(fmin(level + u - guess, 300));
}

// Its first derivative in u, and minus its second.
matrix group_slopes(vector u, vector level, vector total, vector guess) {
  vector[rows(u)] expected = exp(fmin(level + u, 300));
  return append_col(total - expected, expected);
}
