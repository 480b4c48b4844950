// The part of the log density of y that depends on its centre eta.
vector row_log_lik(vector eta, vector y, vector sigma, vector nu) {
  return -0.5 * (nu + 1) .* log1p(square((y - eta) ./ sigma) ./ nu);
}

// The rest of it.
vector row_constant(vector y, vector sigma, vector nu) {
  return -lbeta(0.5 * nu, 0.5) - 0.5 * log(nu) - log(sigma);
}

// Its first derivative in eta, and the Fisher information: the second derivative can be positive.
// Below a nu of about 4 that is smoothly raised, as far as Newton steps need if they are to settle.
matrix row_slopes(vector eta, vector y, vector sigma, vector nu) {
  return append_col((nu + 1) .* (y - eta) ./ (nu .* square(sigma) + square(y - eta)),
                    (nu + 1) ./ ((nu + 3) .* square(sigma))
                    .* exp(log1p_exp(16 * log(0.55 * (nu + 3) ./ nu)) / 16));
}
