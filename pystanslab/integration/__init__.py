"""Likelihoods in Stan, with the random effects integrated out."""
