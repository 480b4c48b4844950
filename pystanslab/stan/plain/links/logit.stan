// logit(mu) = eta
vector[N] mu = inv_logit(eta);
