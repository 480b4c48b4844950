// y ~ NegativeBinomial(mean mu, variance mu + mu^2 / shape)
target += neg_binomial_2_lpmf(y | mu, shape);
