// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Poisson(mu), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1 + Z_2 r_2
//   r_1 ~ MultiNormal(0, S cor_1 S'), independently by group,
//     where S = diag(tau_1, tau_2)
//   r_2 ~ Normal(0, tau_3), independently by group
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
//   tau_1 ~ HalfNormal(tau_1_prior_scale)
//   tau_2 ~ HalfStudentT(tau_2_prior_df, tau_2_prior_scale)
//   tau_3 ~ HalfStudentT(tau_3_prior_df, tau_3_prior_scale)
//   cor_1 ~ LKJ(cor_1_eta)
//
// The group effects are sampled. Newton steps give a normal approximation to their conditional
// distribution, and the parameter `noise` is the effects standardised by it. Integrating the
// target over `noise` gives the exact likelihood, however good that approximation is.
//
// Stacked, the effects r are u = Lambda v, with v standard normal. Given the data, the precision
// of v is A = I + Lambda' Z'WZ Lambda, where W holds the rows' weights. Its Cholesky factor is
// found by block elimination: nested factors one at a time, for all their groups at once, and then
// any others as one dense Schur complement. Below, factors are numbered in that order.
//
// The groups of factor 1 are independent given the other effects, so each averages the importance
// weights of P antithetic pairs of draws of its own effects.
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

  // The solution x of L' x = b, for a lower triangular L of size D. `reversed` is D down to 1, and in
  // that order L' is lower triangular too.
  vector solve_transposed(matrix L, vector b, array[] int reversed, int D) {
    matrix[D, D] upper_L = L';
    return mdivide_left_tri_low(upper_L[reversed, reversed], b[reversed])[reversed];
  }

  // A sparse matrix times x. Its entries are `value`, in the columns `column`, padded with zeros so
  // that rows of like length form a rectangle: runs[b] is one's number of rows and their length.
  // place[i] says where row i then stands, after a first place that is kept for empty rows.
  vector sparse_times(vector value, array[] int column, array[,] int runs, array[] int place,
                      vector x) {
    vector[rows(value)] terms = value .* x[column];
    vector[1 + sum(runs[ : , 1])] totals;
    totals[1] = 0;
    int filled = 1;
    int used = 0;
    for (b in 1 : size(runs)) {
      int n = runs[b, 1];
      int width = runs[b, 2];
      totals[filled + 1 : filled + n]
        = to_matrix(terms[used + 1 : used + n * width], n, width) * rep_vector(1, width);
      filled += n;
      used += n * width;
    }
    return totals[place];
  }

  // From a linear predictor to a rough estimate of it. Counts that are all zero (side -1) or all
  // successes (side 1) fit ever better beyond that estimate, so they never pull it back.
  vector needed_move(vector from, vector estimate, vector side) {
    return estimate - from - side .* fmin(side .* (estimate - from), 0);
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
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
  int<lower=1> K_normal_mu;  // coefficients with a Normal prior
  array[K_normal_mu] int normal_mu_at;  // which ones
  vector[K_normal_mu] normal_mu_mean;  // each one's mean
  vector[K_normal_mu] normal_mu_sd;  // each one's sd
  real<lower=0> cor_1_eta;  // of its LKJ prior
  int<lower=1> N;  // rows
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] y;  // counts
  vector[N] log_y;  // log(y + 0.5)
  real constant;  // the log-likelihood at eta = log_y
  int<lower=1> Q;  // effects: by factor, column and group
  int<lower=1> G_1;  // groups of factor 1
  int<lower=1> K_1;  // its columns
  int<lower=1> first_1;  // its first effect
  int<lower=1> G_2;  // groups of factor 2
  int<lower=1> K_2;  // its columns
  int<lower=1> first_2;  // its first effect
  int<lower=1> W_1;  // columns that a group of factor 1 meets, and the score
  int<lower=1> D;  // effects in the dense block
  array[D] int reversed;  // D down to 1
  array[3] int Z_size;  // Z holds the columns of the effects
  vector[Z_size[1]] Z_value;  // its entries
  array[Z_size[1]] int Z_column;  // each entry's column
  array[Z_size[2], 2] int Z_runs;  // rectangles of rows
  array[Z_size[3]] int Z_place;  // of each row
  array[3] int Zt_size;  // Zt is Z'
  vector[Zt_size[1]] Zt_value;  // its entries
  array[Zt_size[1]] int Zt_column;  // each entry's column
  array[Zt_size[2], 2] int Zt_runs;  // rectangles of rows
  array[Zt_size[3]] int Zt_place;  // of each row
  array[3] int map_1_size;  // map_1 gives cross_1
  vector[map_1_size[1]] map_1_value;  // its entries
  array[map_1_size[1]] int map_1_column;  // each entry's column
  array[map_1_size[2], 2] int map_1_runs;  // rectangles of rows
  array[map_1_size[3]] int map_1_place;  // of each row
  array[3] int map_dense_size;  // map_dense gives cross_dense
  vector[map_dense_size[1]] map_dense_value;  // its entries
  array[map_dense_size[1]] int map_dense_column;  // each entry's column
  array[map_dense_size[2], 2] int map_dense_runs;  // rectangles of rows
  array[map_dense_size[3]] int map_dense_place;  // of each row
  int<lower=0> newton_steps;  // moves of the quadratics
  real longest_move;  // in each of them
  vector[N] first_eta_0;  // where each quadratic starts
  vector[N] first_slope;  // its slope there
  vector[N] first_weight;  // minus its curvature
  vector[N] side;  // -1 if all zero, 1 if all successes
  int<lower=1> G;  // groups
  array[N] int group;  // each row's group
  array[3] int by_group_size;  // by_group sums within groups
  vector[by_group_size[1]] by_group_value;  // its entries
  array[by_group_size[1]] int by_group_column;  // each entry's column
  array[by_group_size[2], 2] int by_group_runs;  // rectangles of rows
  array[by_group_size[3]] int by_group_place;  // of each row
  matrix[G, K_1] linear;  // widens each group's draws
  matrix[G, K_1] cubic;  // lengthens their tails
  matrix[N, K_1] lead_columns;  // the columns of factor 1
  int<lower=1> P;  // pairs of draws for each of its groups
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  real w_tau_1;  // tau_1 on a log scale
  real w_tau_2;  // tau_2 on a log scale
  real w_tau_3;  // tau_3 on a log scale
  vector[1] w_cor_1;  // coordinates of cor_1
  vector[Q + (P - 1) * G * K_1] noise;  // effects, standardised about their mode
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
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
  target += normal_lpdf(b_mu[normal_mu_at] | normal_mu_mean, normal_mu_sd);
  target += sum(log(diagonal(basis_mu)));  // Jacobian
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
  // Likelihood, exact once the noise in the group effects is integrated out
  matrix[K_1, K_1] Lambda_1 = diag_matrix([tau_1, tau_2]');
  Lambda_1 = Lambda_1 * L_cor_1;
  matrix[K_2, K_2] Lambda_2 = diag_matrix([tau_3]');
  vector[N] fixed = base_mu + W_mu * z_mu;
  // Each row's log-likelihood is expanded to second order about eta_0, which makes the
  // effects normal. The expansion has this slope, and its curvature is minus the weight.
  vector[N] eta_0 = fixed + needed_move(fixed, first_eta_0, side);
  vector[N] slope = first_slope;
  vector[N] weight = first_weight;
  for (pass in 0 : newton_steps) {
    vector[Q] score = sparse_times(Zt_value, Zt_column, Zt_runs, Zt_place, slope + weight .* (eta_0 - fixed));
    matrix[G_1 * (W_1 - 1), K_1] cross_1 = to_matrix(
      sparse_times(map_1_value, map_1_column, map_1_runs, map_1_place, weight), G_1 * (W_1 - 1), K_1);
    matrix[D, D] cross_dense = to_matrix(
      sparse_times(map_dense_value, map_dense_column, map_dense_runs, map_dense_place, weight), D, D);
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
    vector[Q] shift = (pass == newton_steps) * tail(noise, Q);
    // Back substitution gives the effects, from the last factor to the first.
    vector[D] v_dense = solve_transposed(L, whitened_score + tail(shift, D), reversed, D);
    matrix[1, D] v_row = to_matrix(v_dense, 1, D);
    vector[D] u_dense = to_vector(times_root(v_row, Lambda_2', 1, G_2, K_2));
    matrix[G_1, K_1] v_1 = back_substitute(U_1,
      right_hand_sides(U_1, append_col(rep_matrix(-u_dense', G_1), rep_matrix(1, G_1, 1)), G_1, W_1, K_1), G_1, K_1);
    matrix[G_1, K_1] u_1 = v_1 * Lambda_1';
    vector[Q] u = append_row(to_vector(u_1), u_dense);
    vector[N] eta = fixed + sparse_times(Z_value, Z_column, Z_runs, Z_place, u);
    if (pass < newton_steps) {
      // A Newton step, damped to under longest_move, since full steps can diverge.
      vector[N] move = eta - eta_0;
      eta_0 += move .* inv_sqrt(1 + square(move / longest_move));
      matrix[N, 2] slopes = row_slopes(eta_0, y);
      slope = slopes[ : , 1];
      weight = slopes[ : , 2];
    } else {
      // Each group of factor 1 weighs P antithetic pairs of draws of its own effects.
      matrix[G, 2 * P] term;
      array[P] matrix[G, K_1] u_deviation;
      for (p in 1 : P) {
        matrix[G, K_1] z = to_matrix(segment(noise, G * K_1 * (p - 1) + 1, G * K_1), G, K_1);
        // A cubic in z lengthens the tails. The log of its derivative enters the weight.
        matrix[G, K_1] z_cubic = z .* (linear + cubic .* square(z));
        matrix[G, K_1] v_deviation = back_substitute(U_1, z_cubic, G, K_1);
        u_deviation[p] = v_deviation * Lambda_1';
        vector[N] change = (lead_columns .* u_deviation[p][group]) * rep_vector(1, K_1);
        // The log of prior over proposal, in its even and odd parts as a function of z.
        vector[G] even = (0.5 * (square(z) - square(v_1) - square(v_deviation))
                          + log(linear + 3 * cubic .* square(z))) * rep_vector(1, K_1);
        vector[G] odd = (v_1 .* v_deviation) * rep_vector(1, K_1);
        term[ : , p] = even - odd
          + sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, row_log_lik(eta + change, y, log_y));
        term[ : , P + p] = even + odd
          + sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, row_log_lik(eta - change, y, log_y));
      }
      for (g in 1 : G) {
        target += log_sum_exp(term[g]);
      }
      target += constant - G * log(2.0 * P) - half_log_det
                - 0.5 * (dot_self(v_dense))
                + 0.5 * dot_self(tail(noise, Q - G * K_1)) + std_normal_lpdf(noise);
    }
  }
}
