// log(-log(1 - mu)) = eta
vector[N] mu = inv_cloglog(eta);
