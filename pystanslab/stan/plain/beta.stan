// y ~ Beta(mu phi, (1 - mu) phi)
target += beta_proportion_lpdf(y | mu, phi);
