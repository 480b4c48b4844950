// Written by pystanslab. The target integrates to the marginal likelihood.
//
//   y ~ Normal(mu, sigma), independently in each row
//   mu = eta
//   eta = offset_mu + X_mu b_mu + Z_1 r_1 + Z_2 r_2
//   log(sigma) = b_sigma
//   r_1 ~ Normal(0, tau_1), independently by group
//   r_2 ~ Normal(0, tau_2), independently by group
//   b_mu ~ MultiNormal, the default, where no other prior is given
//   b_sigma ~ MultiNormal, the default, where no other prior is given
//   tau_1 ~ HalfStudentT(tau_1_prior_df, tau_1_prior_scale)
//   tau_2 ~ HalfStudentT(tau_2_prior_df, tau_2_prior_scale)
//
// The group effects are integrated out exactly, since the rows are jointly normal. The largest
// factor is eliminated first. A group's shrinkage depends only on its size, so the groups of each
// size are summed beforehand. The other factors are left with one dense Schur complement, whose
// Cholesky factor is L.
//
// Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
// scaled, and a w stands for an SD, a dispersion or a correlation matrix.
functions {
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
  int<lower=1> K_sigma;  // coefficients of sigma
  vector[K_sigma] centre_sigma;  // a rough estimate
  matrix[K_sigma, K_sigma] basis_sigma;  // triangular, in some order
  real<lower=0> tau_1_unit;  // keeps w_tau_1 near 0
  real tau_1_prior_df;  // of its HalfStudentT prior
  real tau_1_prior_scale;  // of its HalfStudentT prior
  real<lower=0> tau_2_unit;  // keeps w_tau_2 near 0
  real tau_2_prior_df;  // of its HalfStudentT prior
  real tau_2_prior_scale;  // of its HalfStudentT prior
  int<lower=1> K_default_mu;  // coefficients with the default prior
  matrix[K_default_mu, K_mu] default_mu_root;  // root of its precision
  vector[K_default_mu] default_mu_shift;  // centres it
  real default_mu_log_det;  // normalises it in b_mu
  int<lower=1> K_default_sigma;  // coefficients with the default prior
  matrix[K_default_sigma, K_sigma] default_sigma_root;  // root of its precision
  vector[K_default_sigma] default_sigma_shift;  // centres it
  real default_sigma_log_det;  // normalises it in b_sigma
  int<lower=1> N;  // rows
  real log_errors;  // of any known errors, summed
  int<lower=1> S;  // sizes of the largest factor's groups
  vector[S] group_size;  // their sums of weighted squares
  vector[S] members;  // groups of each size
  int<lower=1> D;  // effects of the other factors
  array[D] int owner;  // component
  vector[D * (S + 1)] score_y;  // their scores, and each size's part
  matrix[D * (S + 1), K_mu] score_W;  // the same of X * basis_mu
  int<lower=1> E;  // entries of their block, on or below the diagonal
  array[E] int entry_row;  // of each
  array[E] int entry_column;  // of each
  vector[E] on_diagonal;  // 1 or 0
  array[D * D] int entry_at;  // each place's entry, after a first of 0
  array[3] int products_size;  // products is Z'WZ, and each size's part
  vector[products_size[1]] products_value;  // its entries
  array[products_size[1]] int products_column;  // each entry's column
  array[products_size[2], 2] int products_runs;  // rectangles of rows
  array[products_size[3]] int products_place;  // of each row
  int<lower=1> F;  // rows that stand for the largest factor
  array[F] int stratum;  // the size that each stands for
  vector[F] own_y;  // QR factors of its scores
  matrix[F, K_mu] own_W;  // the same of X * basis_mu
  int<lower=1> R;  // rows of the factor
  vector[R] factor_y;  // QR factor of the residual at centre_mu, which keeps its sum of squares
  matrix[R, K_mu] factor_W;  // the same of X * basis_mu
}
parameters {
  vector[K_mu] z_mu;  // centred, scaled coefficients
  vector[K_sigma] z_sigma;  // centred, scaled coefficients
  real w_tau_1;  // tau_1 on a log scale
  real w_tau_2;  // tau_2 on a log scale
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
}
model {
  // Priors, with every constant kept
  target += std_normal_lpdf(default_mu_root * z_mu + default_mu_shift)
            + default_mu_log_det;
  target += sum(log(diagonal(basis_mu)));  // Jacobian
  target += std_normal_lpdf(default_sigma_root * z_sigma + default_sigma_shift)
            + default_sigma_log_det;
  target += sum(log(diagonal(basis_sigma)));  // Jacobian
  target += student_t_lpdf(x_tau_1 | tau_1_prior_df, 0, tau_1_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau_1;  // Jacobian
  target += student_t_lpdf(x_tau_2 | tau_2_prior_df, 0, tau_2_prior_scale) + log(2);  // HalfStudentT
  target += log_x_tau_2;  // Jacobian
  // Likelihood, with the group effects integrated out exactly
  real log_scale = N * log(sigma) + log_errors;
  vector[S] inflation = 1 + group_size * square(tau_1 / sigma);
  vector[S] shrinkage = square(tau_1 / sigma) ./ inflation;
  // The Schur complement is linear in these: Z'WZ, less each size's shrunken products.
  vector[S + 1] combination = append_row(1, shrinkage);
  vector[1] relative_sd = [tau_2]' / sigma;
  vector[D] lambda = relative_sd[owner];
  vector[E] entry = on_diagonal + lambda[entry_row] .* lambda[entry_column]
    .* sparse_times(products_value, products_column, products_runs, products_place, combination);
  vector[E + 1] padded = append_row(0, entry);
  matrix[D, D] L = cholesky_decompose(to_matrix(padded[entry_at], D, D));
  vector[D] score = to_matrix(score_y - score_W * z_mu, D, S + 1) * combination / sigma;
  vector[D] whitened_score = mdivide_left_tri_low(L, lambda .* score);
  real rss = dot_self((factor_y - factor_W * z_mu) / sigma);
  real penalised_rss = rss - dot_self(whitened_score) - dot_product(shrinkage[stratum], square((own_y - own_W * z_mu) / sigma));
  target += -0.5 * (N * log(2 * pi()) + penalised_rss
                    + dot_product(members, log(inflation)))
            - log_scale - sum(log(diagonal(L)));
}
