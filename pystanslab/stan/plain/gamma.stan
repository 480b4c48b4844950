// y ~ Gamma(shape, rate shape / mu)
target += gamma_lpdf(y | shape, shape ./ mu);
