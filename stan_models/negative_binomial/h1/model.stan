// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ NegativeBinomial(mean mu, variance mu + mu^2 / shape), independently in each row
//   log(mu) = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1
//   log(shape) = b_shape
//   r_1 ~ Normal(0, tau), independently by group
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_shape ~ MultiNormal, the default, where no other prior is given
//   tau ~ HalfStudentT(tau_prior_df, tau_prior_scale)
//
// Each group's effect is integrated out by adaptive quadrature. Newton's method finds its
// conditional mode and curvature, which centre and scale the nodes. The data hold the rule: Gauss-
// Hermite for few nodes, and for many, the trapezoidal rule after a sinh transformation.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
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

  // From a linear predictor to a rough estimate of it. Counts that are all zero (side -1) or all
  // successes (side 1) fit ever better beyond that estimate, so they never pull it back.
  vector needed_move(vector from, vector estimate, vector side) {
    return estimate - from - side .* fmin(side .* (estimate - from), 0);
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
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  int<lower=1> K_shape;  // coefficients of shape
  vector[K_shape] centre_shape;  // a rough estimate
  matrix[K_shape, K_shape] basis_shape;  // triangular, in some order
  real<lower=0> tau_unit;  // keeps w_tau near 0
  real tau_prior_df;  // of its HalfStudentT prior
  real tau_prior_scale;  // of its HalfStudentT prior
  int<lower=1> K_default_mu;  // coefficients with the default prior
  matrix[K_default_mu, K_mu] default_mu_root;  // root of its precision
  vector[K_default_mu] default_mu_shift;  // centres it
  real default_mu_log_det;  // normalises it in b_mu
  int<lower=1> K_default_shape;  // coefficients with the default prior
  matrix[K_default_shape, K_shape] default_shape_root;  // root of its precision
  vector[K_default_shape] default_shape_shift;  // centres it
  real default_shape_log_det;  // normalises it in b_shape
  int<lower=1> N;  // rows
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] y;  // the response
  int<lower=1> G;  // groups
  array[N] int group;  // each row's group
  vector[G] guess;  // link of each group's own mean or total
  vector[G] guess_precision;  // its rough precision
  vector[G] side;  // -1 if all are zero, 1 if all are successes
  array[3] int by_group_size;  // by_group sums within groups
  vector[by_group_size[1]] by_group_value;  // its entries
  array[by_group_size[1]] int by_group_column;  // each entry's column
  array[by_group_size[2], 2] int by_group_runs;  // rectangles of rows
  array[by_group_size[3]] int by_group_place;  // of each row
  int<lower=0> bisections;  // for a start that is far off
  int<lower=1> newton_steps;  // towards each group's mode
  int<lower=1> Q;  // quadrature nodes
  vector[Q] node;  // in conditional SDs from the mode
  vector[Q] log_weight;  // includes the normal's 1 / sqrt(2 pi)
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_shape] z_shape;  // centred, scaled coefficients
  real w_tau;  // tau on a log scale
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  vector[K_shape] b_shape = centre_shape + basis_shape * z_shape;  // coefficients
  real shape = exp(fmin(fmax(b_shape[1], -300), 300));
  real log_x_tau = log(tau_unit) + w_tau;
  real x_tau = exp(log_x_tau);  // tau, which the prior describes
  real tau = x_tau;
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_shape_root * z_shape + default_shape_shift)
            + default_shape_log_det;
  target += sum(log(diagonal(basis_shape)));  // Jacobian
  target += student_t_lpdf(x_tau | tau_prior_df, 0, tau_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau;  // Jacobian
  // Likelihood, with each group's effect integrated out by adaptive quadrature
  vector[N] row_shape = rep_vector(shape, N);
  vector[N] eta = base_mu + W_mu * z_mu;
  vector[G] level = log(1e-200 + sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, exp(fmin(eta, log(20 * row_shape + 1e100 * y)))));  // finite if the sum underflows
  // Each effect is tau * v, with v standard normal. Find the mode and curvature in v.
  vector[G] curvature = 1 + square(tau) * guess_precision;
  vector[G] mode = tau * guess_precision .* needed_move(level, guess, side) ./ curvature;
  // Bisect within 40 prior SDs of that start. Clipping 1e9 times the slope to [-1, 1]
  // takes the sign of each group's slope at once.
  for (i in 1 : bisections) {
    matrix[N, 2] by_row = row_slopes(eta + (tau * mode)[group], y, row_shape);
    matrix[G, 2] slopes = append_col(
      sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, by_row[ : , 1]),
      sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, by_row[ : , 2]));
    mode += 40 * 0.5 ^ i * fmin(fmax(1e9 * (tau * slopes[ : , 1] - mode), -1), 1);
  }
  for (i in 1 : newton_steps) {
    matrix[N, 2] by_row = row_slopes(eta + (tau * mode)[group], y, row_shape);
    matrix[G, 2] slopes = append_col(
      sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, by_row[ : , 1]),
      sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, by_row[ : , 2]));
    curvature = 1 + square(tau) * slopes[ : , 2];
    vector[G] move = (tau * slopes[ : , 1] - mode) ./ curvature;
    // Full steps can diverge, so each is damped to under 2 on the scale of the link.
    mode += move .* inv_sqrt(1 + square(0.5 * tau * move));
  }
  vector[G] v_sd = inv_sqrt(curvature);
  matrix[G, Q] term;
  for (q in 1 : Q) {
    term[ : , q] = log_weight[q] - 0.5 * square(mode + v_sd * node[q])
      + sparse_times(by_group_value, by_group_column, by_group_runs, by_group_place, row_log_lik(eta + (tau * mode + tau * v_sd * node[q])[group], y, row_shape));
  }
  for (g in 1 : G) {
    target += log_sum_exp(term[g]);
  }
  target += sum(log(v_sd));
  target += sum(row_constant(y, row_shape));
}
