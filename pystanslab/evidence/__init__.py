"""Marginal likelihoods from arrays and a log density. Nothing here knows of Stan or of models."""
