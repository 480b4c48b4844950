// In each of G rows, a single 1 among M - 1 zeros, placed in proportion to exp(term).
// By the Gumbel-max trick: the 1 goes where term plus Gumbel noise is greatest.
matrix pick_rng(matrix term, int G, int M) {
  matrix[G, M] perturbed;
  vector[G] best = rep_vector(negative_infinity(), G);
  for (m in 1 : M) {
    perturbed[ : , m] = term[ : , m] - log(-log(to_vector(uniform_rng(rep_vector(0, G), 1))));
    best = fmax(best, perturbed[ : , m]);
  }
  return 1 - ceil(fmin(rep_matrix(best, M) - perturbed, 1));
}
