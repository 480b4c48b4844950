// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1 + Z_2 r_2
//   log(sigma) = b_sigma
//   r_1 ~ MultiNormal(0, S cor_1 S'), independently by group,
//     where S = diag(tau_1, tau_2)
//   r_2 ~ Normal(0, tau_3), independently by group
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//   tau_1 ~ HalfNormal(tau_1_prior_scale)
//   tau_2 ~ HalfStudentT(tau_2_prior_df, tau_2_prior_scale)
//   tau_3 ~ HalfStudentT(tau_3_prior_df, tau_3_prior_scale)
//   cor_1 ~ LKJ(cor_1_eta)
//
// The group effects are integrated out exactly. The rows are jointly normal, and their density
// needs only the log determinant of A and the penalised residual sum of squares. Where sigma is
// constant, the effects and residuals below are in units of sigma.
//
// Stacked, the effects r are u = Lambda v, with v standard normal. Given the data, the precision
// of v is A = I + Lambda' Z'WZ Lambda, where W holds the rows' weights. Its Cholesky factor is
// found by block elimination: nested factors one at a time, for all their groups at once, and then
// any others as one dense Schur complement. Below, factors are numbered in that order.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // One less the square of the partial correlation 2 * Phi(w) - 1, without cancellation.
  vector unexplained(vector w) {
    return erfc(w / sqrt2()) .* erfc(-w / sqrt2());
  }

  // The Cholesky factor of a K x K correlation matrix, from its partial correlations row by row.
  matrix root_from_partials(vector w, int K) {
    vector[rows(w)] partial = erf(w / sqrt2());
    vector[rows(w)] shrink = sqrt(unexplained(w));
    matrix[K, K] L = rep_matrix(0, K, K);
    for (i in 1 : K) {
      real residual_sd = 1;
      for (j in 1 : i - 1) {
        L[i, j] = residual_sd * partial[((i - 1) * (i - 2)) %/% 2 + j];
        residual_sd *= shrink[((i - 1) * (i - 2)) %/% 2 + j];
      }
      L[i, i] = residual_sd;
    }
    return L;
  }

  // One factor's rows of the Cholesky factor of I + Lambda' Z'WZ Lambda, for its G groups at once.
  // Column i of `cross` is a G x W matrix, flattened: in each group, the products of the factor's
  // column i with its own K columns, with those of the factors still to come, and with the score.
  // U[j] comes out in the same layout, with only the factor's own columns scaled by Lambda.
  array[] matrix eliminate(matrix cross, matrix Lambda, int G, int W, int K) {
    matrix[G * W, K] scaled = cross * Lambda;
    array[K] matrix[G, W] U;
    for (j in 1 : K) {
      matrix[G, W] row_j = append_col(to_matrix(scaled[1 : G * K, j], G, K) * Lambda,
                                      to_matrix(scaled[G * K + 1 : G * W, j], G, W - K));
      row_j[ : , j] += 1;
      for (i in 1 : j - 1) {
        row_j -= rep_matrix(U[i][ : , j], W) .* U[i];
      }
      U[j] = rep_matrix(inv_sqrt(row_j[ : , j]), W) .* row_j;
    }
    return U;
  }

  // Their part of the log of that Cholesky factor's determinant.
  real log_pivots(array[] matrix U, int K) {
    real total = 0;
    for (j in 1 : K) {
      total += sum(log(U[j][ : , j]));
    }
    return total;
  }

  // U'U in the last n columns. Subtracted from their cross-products, it leaves the Schur complement.
  matrix schur_update(array[] matrix U, int W, int K, int n) {
    matrix[n, n] total = crossprod(U[1][ : , W - n + 1 : W]);
    for (j in 2 : K) {
      total += crossprod(U[j][ : , W - n + 1 : W]);
    }
    return total;
  }

  // M times the root of one factor's covariance. M has n rows, and G columns for each of the K.
  matrix times_root(matrix M, matrix Lambda, int n, int G, int K) {
    return to_matrix(to_matrix(M, n * G, K) * Lambda, n, G * K);
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  int<lower=1> K_sigma;  // coefficients of sigma
  vector[K_sigma] centre_sigma;  // a rough estimate
  matrix[K_sigma, K_sigma] basis_sigma;  // triangular, in some order
  real<lower=0> tau_1_unit;  // keeps w_tau_1 near 0
  real tau_1_prior_scale;  // of its HalfNormal prior
  real<lower=0> tau_2_unit;  // keeps w_tau_2 near 0
  real tau_2_prior_df;  // of its HalfStudentT prior
  real tau_2_prior_scale;  // of its HalfStudentT prior
  real<lower=0> tau_3_unit;  // keeps w_tau_3 near 0
  real tau_3_prior_df;  // of its HalfStudentT prior
  real tau_3_prior_scale;  // of its HalfStudentT prior
  real cor_1_log_volume;  // normalises its prior
  vector[1] cor_1_powers;  // (components after each one's column - 1) / 2
  int<lower=1> K_default_mu;  // coefficients with the default prior
  matrix[K_default_mu, K_mu] default_mu_root;  // root of its precision
  vector[K_default_mu] default_mu_shift;  // centres it
  real default_mu_log_det;  // normalises it in b_mu
  int<lower=1> K_default_sigma;  // coefficients with the default prior
  matrix[K_default_sigma, K_sigma] default_sigma_root;  // root of its precision
  vector[K_default_sigma] default_sigma_shift;  // centres it
  real default_sigma_log_det;  // normalises it in b_sigma
  real<lower=0> cor_1_eta;  // of its LKJ prior
  int<lower=1> N;  // rows
  int<lower=1> Q;  // effects: by factor, column and group
  int<lower=1> G_1;  // groups of factor 1
  int<lower=1> K_1;  // its columns
  int<lower=1> first_1;  // its first effect
  int<lower=1> G_2;  // groups of factor 2
  int<lower=1> K_2;  // its columns
  int<lower=1> first_2;  // its first effect
  int<lower=1> W_1;  // columns that a group of factor 1 meets, and the score
  int<lower=1> D;  // effects in the dense block
  real log_errors;  // of any known errors, summed
  matrix[G_1 * (W_1 - 1), K_1] cross_1;  // a part of Z'WZ
  matrix[D, D] cross_dense;  // a part of Z'WZ
  vector[Q] score_y;  // Z'W times the residual at centre_mu
  matrix[Q, K_mu] score_W;  // the same of X * basis_mu
  int<lower=1> R;  // rows of the factor
  vector[R] factor_y;  // QR factor of the residual at centre_mu, which keeps its sum of squares
  matrix[R, K_mu] factor_W;  // the same of X * basis_mu
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
  real w_tau_1;  // tau_1 on a log scale
  real w_tau_2;  // tau_2 on a log scale
  real w_tau_3;  // tau_3 on a log scale
  vector[1] w_cor_1;  // coordinates of cor_1
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_sigma] b_sigma = centre_sigma + basis_sigma * z_sigma;  // coefficients
  real sigma = exp(b_sigma[1]);
  real log_x_tau_1 = log(tau_1_unit) + w_tau_1;
  real x_tau_1 = exp(log_x_tau_1);  // tau_1, which the prior describes
  real tau_1 = x_tau_1;
  real log_x_tau_2 = log(tau_2_unit) + w_tau_2;
  real x_tau_2 = exp(log_x_tau_2);  // tau_2, which the prior describes
  real tau_2 = x_tau_2;
  real log_x_tau_3 = log(tau_3_unit) + w_tau_3;
  real x_tau_3 = exp(log_x_tau_3);  // tau_3, which the prior describes
  real tau_3 = x_tau_3;
  matrix[2, 2] L_cor_1 = root_from_partials(w_cor_1, 2);
  matrix[2, 2] cor_1 = L_cor_1 * L_cor_1';  // correlations
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_sigma_root * z_sigma + default_sigma_shift)
            + default_sigma_log_det;
  target += sum(log(diagonal(basis_sigma)));  // Jacobian
  target += normal_lpdf(x_tau_1 | 0, tau_1_prior_scale) + log(2);  // HalfNormal
  target += log_x_tau_1;  // Jacobian
  target += student_t_lpdf(x_tau_2 | tau_2_prior_df, 0, tau_2_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau_2;  // Jacobian
  target += student_t_lpdf(x_tau_3 | tau_3_prior_df, 0, tau_3_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau_3;  // Jacobian
  // 1e-300 keeps the log determinant finite at a singular matrix.
  target += (cor_1_eta - 1) * sum(log(square(diagonal(L_cor_1)) + 1e-300))
            - cor_1_log_volume;  // LKJ
  target += std_normal_lpdf(w_cor_1) + rows(w_cor_1) * log(2)
            + dot_product(cor_1_powers, log(unexplained(w_cor_1)));  // Jacobian
  // Likelihood, with the group effects integrated out exactly
  real log_scale = N * log(sigma) + log_errors;
  vector[Q] score = (score_y - score_W * z_mu) / sigma;
  matrix[K_1, K_1] Lambda_1 = diag_matrix([tau_1, tau_2]' / sigma);
  Lambda_1 = Lambda_1 * L_cor_1;
  matrix[K_2, K_2] Lambda_2 = diag_matrix([tau_3]' / sigma);
  // The Cholesky factor of A, by block elimination.
  matrix[G_1 * W_1, K_1] schur_1
    = append_row(cross_1, to_matrix(segment(score, first_1, G_1 * K_1), G_1, K_1));
  array[K_1] matrix[G_1, W_1] U_1 = eliminate(schur_1, Lambda_1, G_1, W_1, K_1);
  real half_log_det = log_pivots(U_1, K_1);
  // The Schur complement S of the remaining factors, with the score as a last row.
  matrix[D + 1, D + 1] schur_updates = schur_update(U_1, W_1, K_1, D + 1);
  matrix[D + 1, D] schur_dense
    = append_row(cross_dense, tail(score, D)') - schur_updates[ : , 1 : D];
  // L is the Cholesky factor of I + Lambda' S Lambda, made symmetric against rounding.
  matrix[D + 1, D] S_Lambda = times_root(schur_dense, Lambda_2, D + 1, G_2, K_2);
  matrix[D, D] Lambda_S = S_Lambda[1 : D]';
  matrix[D, D] Lambda_S_Lambda = times_root(Lambda_S, Lambda_2, D, G_2, K_2);
  matrix[D, D] L
    = cholesky_decompose(add_diag(0.5 * (Lambda_S_Lambda + Lambda_S_Lambda'), 1));
  vector[D] whitened_score = mdivide_left_tri_low(L, S_Lambda[D + 1]');
  half_log_det += sum(log(diagonal(L)));
  real rss = dot_self((factor_y - factor_W * z_mu) / sigma);
  real penalised_rss = rss - (schur_updates[D + 1, D + 1] + dot_self(whitened_score));
  target += -0.5 * (N * log(2 * pi()) + penalised_rss) - log_scale - half_log_det;
}
