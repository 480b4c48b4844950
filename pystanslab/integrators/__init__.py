"""Likelihoods in Stan, with the group effects integrated out."""
