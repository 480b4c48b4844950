// In each of G rows, a single 1 among M - 1 zeros, placed in proportion to exp(term).
matrix pick_rng(matrix term, int G, int M) {
  matrix[G, M] race;
  vector[G] best = rep_vector(negative_infinity(), G);
  for (m in 1 : M) {
    race[ : , m] = term[ : , m] - log(-log(to_vector(uniform_rng(rep_vector(0, G), 1))));
    best = fmax(best, race[ : , m]);
  }
  return 1 - ceil(fmin(rep_matrix(best, M) - race, 1));
}
