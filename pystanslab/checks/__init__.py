"""Refusals of models whose evidence or optimum could not be trusted, made before any Stan runs."""
