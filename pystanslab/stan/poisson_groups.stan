// The part of each group's log-likelihood that depends on its effect u. It needs only the
// group's total count, and the log of its total expected count at u = 0 (level).
vector group_log_lik(vector u, vector level, vector total, vector guess) {
  return row_log_lik(level + u, total, guess);
}

// Its first derivative in u, and minus its second.
matrix group_slopes(vector u, vector level, vector total, vector guess) {
  return row_slopes(level + u, total);
}
