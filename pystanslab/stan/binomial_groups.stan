// Rows are sorted by group, and group g has rows start[g] to start[g + 1] - 1.
vector rise_by_group(vector total, array[] int start) {
  return total[start[2 : size(start)]] - total[start[1 : size(start) - 1]];
}

// Sums over the rows of each group, as differences of a running total. This is accurate
// because the terms are bounded.
vector running_group_sum(vector x, array[] int start) {
  return rise_by_group(append_row(0, cumulative_sum(x)), start);
}

// Each group's log-likelihood, given its effect u.
vector group_log_lik(vector u, vector eta, vector sign, vector count,
                     array[] int group, array[] int start) {
  return running_group_sum(count .* row_log_lik(eta + u[group], sign), start);
}

// Its first derivative in u, and minus its second.
matrix group_slopes(vector u, vector eta, vector sign, vector count,
                    array[] int group, array[] int start) {
  matrix[rows(eta), 2] slopes = row_slopes(eta + u[group], sign);
  return append_col(running_group_sum(count .* slopes[ : , 1], start),
                    fmax(running_group_sum(count .* slopes[ : , 2], start), 0));
}
