// A triangular root of a K x K correlation matrix. Row i is the point of the unit sphere whose
// stereographic coordinates are the next i - 1 entries of w.
matrix root_from_spheres(vector w, int K) {
  matrix[K, K] L = rep_matrix(0, K, K);
  L[1, 1] = 1;
  for (i in 2 : K) {
    vector[i - 1] own = segment(w, ((i - 1) * (i - 2)) %/% 2 + 1, i - 1);
    L[i, 1 : i] = append_row(2 * own, 1 - dot_self(own))' / (1 + dot_self(own));
  }
  return L;
}
