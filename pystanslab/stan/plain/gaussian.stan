// y ~ Normal(mu, sigma)
target += normal_lpdf(y | mu, sigma);
