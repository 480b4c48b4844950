// y ~ Poisson(mu)
target += poisson_lpmf(y | mu);
