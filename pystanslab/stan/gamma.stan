// The part of the log density of y that depends on the log mean eta.
// Here and below, exponents stop at 300, so that neither they nor their squares overflow.
vector row_log_lik(vector eta, vector y, vector shape) {
  return shape .* (log(y) - eta - expm1(fmin(log(y) - eta, 300)));
}

// The rest of it.
vector row_constant(vector y, vector shape) {
  return shape .* (log(shape) - 1) - lgamma(shape) - log(y);
}

// Its first derivative in eta, and minus its second.
matrix row_slopes(vector eta, vector y, vector shape) {
  return append_col(shape .* expm1(fmin(log(y) - eta, 300)), shape .* exp(fmin(log(y) - eta, 300)));
}
