// y ~ LogNormal(mu, sigma)
target += lognormal_lpdf(y | mu, sigma);
