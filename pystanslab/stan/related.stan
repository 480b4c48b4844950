// M, with each of its K blocks of G columns multiplied by B.
matrix times_related(matrix M, matrix B, int n, int G, int K) {
  matrix[n, G * K] product;
  for (k in 1 : K) {
    product[ : , G * (k - 1) + 1 : G * k] = M[ : , G * (k - 1) + 1 : G * k] * B;
  }
  return product;
}
