// Each nested group's term of the Schur update, from its rows U, to column i of `cross` of a factor
// that holds it. That factor's groups meet the last n columns.
vector nested_schur_update(array[] matrix U, int G, int W, int K, int n, int i) {
  matrix[G, n] total = rep_matrix(U[1][ : , W - n + i], n) .* U[1][ : , W - n + 1 : W];
  for (j in 2 : K) {
    total += rep_matrix(U[j][ : , W - n + i], n) .* U[j][ : , W - n + 1 : W];
  }
  return to_vector(total);
}
