// y ~ StudentT(nu, mu, sigma)
target += student_t_lpdf(y | nu, mu, sigma);
