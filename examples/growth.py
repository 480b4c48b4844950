"""MAP fits with priors on named coefficients, on two small made-up growth tables."""

from pathlib import Path

import pandas as pd

import pystanslab as psl

DATA = Path(__file__).parent / "data"
slope = psl.coef_prior(psl.Normal(0, 2), coef="x")
log_sigma = psl.coef_prior(psl.Normal(0, 3), dpar="sigma", coef="Intercept")

model = psl.Model("y ~ x", pd.read_csv(DATA / "growth.csv"), priors=[slope, log_sigma])
print(model.resolve_priors()[["dpar", "coef", "position", "precision", "reason"]], end="\n\n")
print(model.fit(), end="\n\n")

# The site effects are integrated out. Their SD has no prior, since none is given.
fit = psl.Model("y ~ x + (1 | site)", pd.read_csv(DATA / "growth_sites.csv"), priors=[slope]).fit()
print(fit, end="\n\n")
print(fit.group_effects["1|site"], end="\n\n")
print("At x = 3, for a typical site:", fit.predict({"x": [3]}, group_effects=False).iloc[0])
