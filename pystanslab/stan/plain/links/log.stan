// log(mu) = eta
vector[N] mu = exp(eta);
