// The right-hand sides of a factor's triangular systems. `known` has a row for each group: minus
// the effects of the factors that were eliminated later, and then 1 for the score.
matrix remaining(array[] matrix U, matrix known, int G, int W, int K) {
  matrix[G, K] right;
  for (j in 1 : K) {
    right[ : , j] = rows_dot_product(U[j][ : , K + 1 : W], known);
  }
  return right;
}

// Their solutions, a row for each group.
matrix back_substitute(array[] matrix U, matrix right, int G, int K) {
  matrix[G, K] v;
  for (back in 0 : K - 1) {
    vector[G] rest = right[ : , K - back];
    for (i in K - back + 1 : K) {
      rest -= U[K - back][ : , i] .* v[ : , i];
    }
    v[ : , K - back] = rest ./ U[K - back][ : , K - back];
  }
  return v;
}
