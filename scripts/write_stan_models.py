"""Write stan_models/ afresh: one exported model for each kind of likelihood."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pystanslab as psl


def example_models() -> dict[str, psl.Model]:
    row = np.arange(24)
    data = pd.DataFrame({"g": row // 4, "x": row % 4 - 1.5, "item": row % 3})
    data["count"] = row * 7 % 5 + data["g"] % 3
    data["y"] = data["count"] + data["x"] / 2
    counts = "cbind(count, 8 - count) ~ x + (1 | g)"
    crossed = "(1 + x | g) + (1 | item)"
    slab = psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(1)), "g")
    priors = [psl.coef_prior(psl.Normal(0, 2.5), coef="all", intercept="include"), slab]
    return {
        "gaussian": psl.Model("y ~ x + (1 | g)", data),
        "gaussian_sigma_formula": psl.Model(["y ~ x + (1 | g)", "sigma ~ x"], data),
        "binomial": psl.Model(counts, data, family="binomial", priors=priors),
        "poisson": psl.Model("count ~ x + (1 | g)", data, family="poisson", priors=priors),
        "negative_binomial": psl.Model("count ~ x + (1 | g)", data, family="negative_binomial"),
        "student_t": psl.Model("y ~ x + (1 | g)", data, family="student_t"),
        "gaussian_slopes_crossed": psl.Model(f"y ~ x + {crossed}", data, priors=[slab]),
        "poisson_slopes_crossed": psl.Model(
            f"count ~ x + {crossed}", data, family="poisson", priors=priors
        ),
    }


if __name__ == "__main__":
    default = Path(__file__).parent.parent / "stan_models"
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else default
    for name, model in example_models().items():
        shutil.rmtree(folder / name, ignore_errors=True)
        model.export(folder / name)
