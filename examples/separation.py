"""Rescuing a separated logistic model with a prior, on made-up data."""

import pystanslab as psl

data = {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}

try:
    psl.Model("y ~ x", data, family="binomial").fit()
except psl.FitError as error:
    print(error, end="\n\n")

prior = psl.coef_prior(psl.Normal(0, 1), coef="x")
print(psl.Model("y ~ x", data, family="binomial", priors=[prior]).fit())
