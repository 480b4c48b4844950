// One less the square of the partial correlation 2 * Phi(w) - 1, without cancellation.
vector unexplained(vector w) {
  return erfc(w / sqrt2()) .* erfc(-w / sqrt2());
}

// The Cholesky factor of a K x K correlation matrix, from its partial correlations row by row.
matrix root_from_partials(vector w, int K) {
  vector[rows(w)] partial = erf(w / sqrt2());
  vector[rows(w)] shrink = sqrt(unexplained(w));
  matrix[K, K] L = rep_matrix(0, K, K);
  for (i in 1 : K) {
    real residual_sd = 1;
    for (j in 1 : i - 1) {
      L[i, j] = residual_sd * partial[((i - 1) * (i - 2)) %/% 2 + j];
      residual_sd *= shrink[((i - 1) * (i - 2)) %/% 2 + j];
    }
    L[i, i] = residual_sd;
  }
  return L;
}
