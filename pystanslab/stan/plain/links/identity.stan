// mu = eta
vector[N] mu = eta;
