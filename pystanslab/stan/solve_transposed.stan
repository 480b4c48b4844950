// The solution x of L' x = b, for a lower triangular L of size D. `reversed` is D down to 1, and in
// that order L' is lower triangular too.
vector solve_transposed(matrix L, vector b, array[] int reversed, int D) {
  matrix[D, D] upper_L = L';
  return mdivide_left_tri_low(upper_L[reversed, reversed], b[reversed])[reversed];
}
