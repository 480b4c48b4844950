"""Calibrate each way of integrating, and print the table of the docs.

python benchmarks/calibration.py [DATASETS] [ROUTE ...]
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from cases import simulate

import pystanslab as psl

SLOPE_ONLY = [psl.sd_prior(psl.SpikeSlab(psl.HalfStudentT(3, 1)), "x|g")]
# The even grid is slow where the SD is many times sigma, which the defaults often simulate.
MODERATE = [psl.sd_prior(psl.HalfNormal(1), "g"), psl.dpar_prior(psl.LogNormal(0, 0.3), "sigma")]


def models() -> dict[str, psl.Model]:
    normal, binary, counts = (
        simulate(name, 10, 6, items=5) for name in ("gaussian", "binomial", "poisson")
    )
    related = {"g": pd.DataFrame(0.6 ** np.abs(np.subtract.outer(range(10), range(10))))}
    crossed = simulate("gaussian", 150, 3, items=12)
    return {
        "exact, pooled by size": psl.Model("y ~ x + (1 | g)", normal),
        "exact, by row": psl.Model(["y ~ x + (1 | g)", "sigma ~ item"], normal),
        "exact, blocks": psl.Model("y ~ x + (1 + x | g)", normal),
        "exact, crossed": psl.Model("y ~ x + (1 | g) + (1 | item)", crossed),
        "exact, eigenvectors": psl.Model("y ~ x + (1 | g)", normal, cov=related),
        "quadrature, binomial": psl.Model("y ~ x + (1 | g)", binary, family="binomial"),
        "quadrature, Poisson": psl.Model("y ~ x + (1 | g)", counts, family="poisson"),
        "sampled, binomial": psl.Model(
            "y ~ x + (1 + x | g)", binary, family="binomial", priors=SLOPE_ONLY
        ),
        "sampled, dense": psl.Model("y ~ 1 + (1 | g)", counts, family="poisson", cov=related),
        "even grid, Student-t": psl.Model(
            "y ~ 1 + (1 | g)", normal[:36], family="student_t", priors=MODERATE
        ),
        "indicator": psl.Model("y ~ x + (1 | g)", normal),
    }


def main() -> None:
    datasets, chosen = int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:]
    print("| Route | Component | Reliable | Mean P(zero) | Truly zero | p |")
    print("|---" * 6 + "|")
    with ProcessPoolExecutor() as pool:
        for route, model in models().items():
            if chosen and route not in chosen:
                continue
            method = "indicator" if route == "indicator" else "bridge"
            found = model.calibrate(datasets, method=method, seed=1, executor=pool, progress=False)
            for name, row in found.summary().iterrows():
                component = name.replace("|", "\\|")
                print(
                    f"| {route} | `{component}` | {row.datasets:.0f} | {row.mean_prob_zero:.3f} "
                    f"| {row.share_zero:.3f} ± {row.share_zero_se:.3f} | {row.p_value:.2f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
