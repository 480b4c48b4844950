// mu = Phi(eta)
vector[N] mu = Phi(eta);
