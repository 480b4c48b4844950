"""Running programs: posteriors, marginal likelihoods and modes."""
