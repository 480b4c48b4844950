// Sums over the rows of each group. Rows are sorted by group, and group g has rows
// start[g] to start[g + 1] - 1.
vector group_sum(vector x, array[] int start) {
  int N = rows(x);
  return csr_matrix_times_vector(size(start) - 1, N, rep_vector(1, N),
                                 linspaced_int_array(N, 1, N), start, x);
}
