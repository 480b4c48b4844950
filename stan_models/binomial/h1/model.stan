// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Binomial(trials, mu), independently in each row
//   logit(mu) = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1
//   r_1 ~ Normal(0, tau), independently by group
//   b_mu[normal_mu_at] ~ Normal(normal_mu_mean, normal_mu_sd)
//   tau ~ HalfNormal(tau_prior_scale)
//
// Each group's effect is integrated out by adaptive quadrature. Newton's method finds its
// conditional mode and curvature, which centre and scale the nodes. The data hold the rule: Gauss-
// Hermite for few nodes, and for many, the trapezoidal rule after a sinh transformation.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
  // Log probability of a success (sign 1) or a failure (sign -1) under the logit link.
  vector row_log_lik(vector eta, vector sign) {
    return log_inv_logit(sign .* eta);
  }

  // Its first derivative in eta, and minus its second.
  matrix row_slopes(vector eta, vector sign) {
    vector[rows(eta)] other = inv_logit(-sign .* eta);
    return append_col(sign .* other, other .* (1 - other));
  }

  // From a linear predictor to a rough estimate of it. Counts that are all zero (side -1) or all
  // successes (side 1) fit ever better beyond that estimate, so they never pull it back.
  vector needed_move(vector from, vector estimate, vector side) {
    return estimate - from - side .* fmin(side .* (estimate - from), 0);
  }

  // Rows are sorted by group, and group g has rows start[g] to start[g + 1] - 1.
  vector rise_by_group(vector total, array[] int start) {
    return total[start[2 : size(start)]] - total[start[1 : size(start) - 1]];
  }

  // Sums over the rows of each group, as differences of a running total. This is accurate
  // because the terms are bounded.
  vector running_group_sum(vector x, array[] int start) {
    return rise_by_group(append_row(0, cumulative_sum(x)), start);
  }

  // Each group's log-likelihood, given its effect u.
  vector group_log_lik(vector u, vector eta, vector sign, vector count,
                       array[] int group, array[] int start) {
    return running_group_sum(count .* row_log_lik(eta + u[group], sign), start);
  }

  // Its first derivative in u, and minus its second.
  matrix group_slopes(vector u, vector eta, vector sign, vector count,
                      array[] int group, array[] int start) {
    matrix[rows(eta), 2] slopes = row_slopes(eta + u[group], sign);
    return append_col(running_group_sum(count .* slopes[ : , 1], start),
                      fmax(running_group_sum(count .* slopes[ : , 2], start), 0));
  }
}
data {
  int<lower=1> K_mu;  // coefficients of mu
  vector[K_mu] centre_mu;  // a rough estimate
  matrix[K_mu, K_mu] basis_mu;  // triangular, in some order
  real<lower=0> tau_unit;  // keeps w_tau near 0
  real tau_prior_scale;  // of its HalfNormal prior
  int<lower=1> K_normal_mu;  // coefficients with a Normal prior
  array[K_normal_mu] int normal_mu_at;  // which ones
  vector[K_normal_mu] normal_mu_mean;  // each one's mean
  vector[K_normal_mu] normal_mu_sd;  // each one's sd
  int<lower=1> N;  // distinct rows, successes apart from failures
  vector[N] base_mu;  // offset + X * centre_mu
  matrix[N, K_mu] W_mu;  // X * basis_mu
  vector[N] sign;  // 1 for successes, -1 for failures
  vector[N] count;  // trials that the row stands for
  real constant;  // sum of the log binomial coefficients
  int<lower=1> G;  // groups
  array[N] int group;  // each row's group
  vector[G] guess;  // link of each group's own mean or total
  vector[G] guess_precision;  // its rough precision
  vector[G] side;  // -1 if all are zero, 1 if all are successes
  array[G + 1] int start;  // each group's first row, once sorted
  int<lower=0> bisections;  // for a start that is far off
  int<lower=1> newton_steps;  // towards each group's mode
  int<lower=1> Q;  // quadrature nodes
  vector[Q] node;  // in conditional SDs from the mode
  vector[Q] log_weight;  // includes the normal's 1 / sqrt(2 pi)
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  real w_tau;  // tau on a log scale
}
transformed parameters {
  vector[K_mu] b_mu = centre_mu + basis_mu * z_mu;  // coefficients
  real log_x_tau = log(tau_unit) + w_tau;
  real x_tau = exp(log_x_tau);  // tau, which the prior describes
  real tau = x_tau;
}
model {
  // Priors, with every constant kept
  target += normal_lpdf(b_mu[normal_mu_at] | normal_mu_mean, normal_mu_sd);
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += normal_lpdf(x_tau | 0, tau_prior_scale) + log(2);  // HalfNormal
  target += log_x_tau;  // Jacobian
  // Likelihood, with each group's effect integrated out by adaptive quadrature
  vector[N] eta = base_mu + W_mu * z_mu;
  // A mean of eta in each group that one extreme row cannot drag away.
  // Adding 1e-9 covers the rounding in the running sums.
  vector[G] level = log(1e-9 + running_group_sum(count .* inv_logit(eta), start))
                    - log(1e-9 + running_group_sum(count .* inv_logit(-eta), start));
  // Each effect is tau * v, with v standard normal. Find the mode and curvature in v.
  vector[G] curvature = 1 + square(tau) * guess_precision;
  vector[G] mode = tau * guess_precision .* needed_move(level, guess, side) ./ curvature;
  // Bisect within 40 prior SDs of that start. Clipping 1e9 times the slope to [-1, 1]
  // takes the sign of each group's slope at once.
  for (i in 1 : bisections) {
    matrix[G, 2] slopes = group_slopes(tau * mode, eta, sign, count, group, start);
    mode += 40 * 0.5 ^ i * fmin(fmax(1e9 * (tau * slopes[ : , 1] - mode), -1), 1);
  }
  for (i in 1 : newton_steps) {
    matrix[G, 2] slopes = group_slopes(tau * mode, eta, sign, count, group, start);
    curvature = 1 + square(tau) * slopes[ : , 2];
    vector[G] move = (tau * slopes[ : , 1] - mode) ./ curvature;
    // Full steps can diverge, so each is damped to under 2 on the scale of the link.
    mode += move .* inv_sqrt(1 + square(0.5 * tau * move));
  }
  vector[G] v_sd = inv_sqrt(curvature);
  matrix[G, Q] term;
  for (q in 1 : Q) {
    term[ : , q] = log_weight[q] - 0.5 * square(mode + v_sd * node[q])
      + group_log_lik(tau * mode + tau * v_sd * node[q], eta, sign, count, group, start);
  }
  for (g in 1 : G) {
    target += log_sum_exp(term[g]);
  }
  target += sum(log(v_sd));
  target += constant;
}
