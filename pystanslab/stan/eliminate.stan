// One factor's rows of the Cholesky factor of I + Lambda' Z'WZ Lambda, for its G groups at once.
// Column i of `cross` is a G x W matrix, flattened: in each group, the products of the factor's
// column i with its own K columns, with those of the factors still to come, and with the score.
// U[j] comes out in the same layout, with only the factor's own columns scaled by Lambda.
array[] matrix eliminate(matrix cross, matrix Lambda, int G, int W, int K) {
  matrix[G * W, K] scaled = cross * Lambda;
  array[K] matrix[G, W] U;
  for (j in 1 : K) {
    matrix[G, W] row_j = append_col(to_matrix(scaled[1 : G * K, j], G, K) * Lambda,
                                    to_matrix(scaled[G * K + 1 : G * W, j], G, W - K));
    row_j[ : , j] += 1;
    for (i in 1 : j - 1) {
      row_j -= rep_matrix(U[i][ : , j], W) .* U[i];
    }
    U[j] = rep_matrix(inv_sqrt(row_j[ : , j]), W) .* row_j;
  }
  return U;
}

// Their part of the log of that Cholesky factor's determinant.
real log_pivots(array[] matrix U, int K) {
  real total = 0;
  for (j in 1 : K) {
    total += sum(log(U[j][ : , j]));
  }
  return total;
}

// U'U in the last n columns. Subtracted from their cross-products, it leaves the Schur complement.
matrix schur_update(array[] matrix U, int W, int K, int n) {
  matrix[n, n] total = crossprod(U[1][ : , W - n + 1 : W]);
  for (j in 2 : K) {
    total += crossprod(U[j][ : , W - n + 1 : W]);
  }
  return total;
}
