"""A design with a prior for every parameter, and the hypotheses that follow from it."""
