// The right-hand sides of a factor's triangular systems. `known` has a row for each group: minus
// the effects of the factors that were eliminated later, and then 1 for the score.
matrix right_hand_sides(array[] matrix U, matrix known, int G, int W, int K) {
  matrix[G, K] right;
  for (j in 1 : K) {
    right[ : , j] = rows_dot_product(U[j][ : , K + 1 : W], known);
  }
  return right;
}

// Their solutions, a row for each group.
matrix back_substitute(array[] matrix U, matrix right, int G, int K) {
  matrix[G, K] v;
  for (done in 0 : K - 1) {
    vector[G] residual = right[ : , K - done];
    for (i in K - done + 1 : K) {
      residual -= U[K - done][ : , i] .* v[ : , i];
    }
    v[ : , K - done] = residual ./ U[K - done][ : , K - done];
  }
  return v;
}
