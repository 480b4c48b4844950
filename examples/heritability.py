"""Is there any additive genetic variance? Simulated full sibs with a heritability of 0.4."""

import numpy as np
import pandas as pd

import pystanslab as psl

rng = np.random.default_rng(1)
animals, family = [f"a{number}" for number in range(400)], np.arange(400) // 5
kinship = 0.5 * np.equal.outer(family, family) + 0.5 * np.eye(400)
breeding_values = np.sqrt(0.4) * np.linalg.cholesky(kinship) @ rng.normal(size=400)
data = {"animal": animals, "mass": 20 + breeding_values + np.sqrt(0.6) * rng.normal(size=400)}

cov = {"animal": pd.DataFrame(kinship, index=animals, columns=animals)}
result = psl.Model("mass ~ 1 + (1 | animal)", data, cov=cov).test_zero(seed=1)
print(result)
print("\nHeritability\n", result.estimates().loc["heritability", "1|animal"].round(2))
