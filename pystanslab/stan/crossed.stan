// M times the root of one factor's covariance. M has n rows, and G columns for each of the K.
matrix times_root(matrix M, matrix Lambda, int n, int G, int K) {
  return to_matrix(to_matrix(M, n * G, K) * Lambda, n, G * K);
}
