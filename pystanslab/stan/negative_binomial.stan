// The part of the log probability of the count y that depends on the log mean eta.
vector row_log_lik(vector eta, vector y, vector shape) {
  return -y .* log1p_exp(log(shape) - eta) - shape .* log1p_exp(eta - log(shape));
}

// The rest of it.
vector row_constant(vector y, vector shape) {
  return -lbeta(y + 1, shape) - log(y + shape);
}

// Its first derivative in eta, and minus its second.
matrix row_slopes(vector eta, vector y, vector shape) {
  return append_col(y .* inv_logit(log(shape) - eta) - shape .* inv_logit(eta - log(shape)),
                    (y + shape) .* inv_logit(eta - log(shape)) .* inv_logit(log(shape) - eta));
}
