// y ~ Binomial(trials, mu)
target += binomial_lpmf(y | trials, mu);
