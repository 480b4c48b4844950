// The part of the log density of y that depends on its centre eta.
vector row_log_lik(vector eta, vector y, vector sigma, vector nu) {
  return -0.5 * (nu + 1) .* log1p(square((y - eta) ./ sigma) ./ nu);
}

// The rest of it.
vector row_constant(vector y, vector sigma, vector nu) {
  return -lbeta(0.5 * nu, 0.5) - 0.5 * log(nu) - log(sigma);
}

// Its first derivative in eta, and the Fisher information: the second derivative can be positive.
// Newton steps settle only if this is over half of the greatest curvature, (nu + 1) / (nu sigma^2).
// So the last factor raises it to 0.55 of that, which matters below a nu of about 4. The factor is
// a smooth maximum of 1 and the rise needed: their p-norm, with p = 16.
matrix row_slopes(vector eta, vector y, vector sigma, vector nu) {
  return append_col((nu + 1) .* (y - eta) ./ (nu .* square(sigma) + square(y - eta)),
                    (nu + 1) ./ ((nu + 3) .* square(sigma))
                    .* exp(log1p_exp(16 * log(0.55 * (nu + 3) ./ nu)) / 16));
}
