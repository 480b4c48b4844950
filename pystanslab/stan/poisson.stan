// Log probability of the count y at the log mean eta. It is measured from its value near the
// top (eta = guess), so that large counts lose no precision.
// Here and below, exponents stop at 300, so that neither they nor their squares overflow.
vector row_log_lik(vector eta, vector y, vector guess) {
  return y .* (eta - guess) - exp(guess) .* expm1(fmin(eta - guess, 300));
}

// Its first derivative in eta, and minus its second.
matrix row_slopes(vector eta, vector y) {
  return append_col(y - exp(fmin(eta, 300)), exp(fmin(eta, 300)));
}
