"""How often `lrt` finds a factor that is absent, in each family; prints the table of the docs.

python benchmarks/lrt_size.py [DATASETS] [CASE ...]
"""

import functools
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from scipy import special

import pystanslab as psl

GROUPS, SIZE, LEVELS = 60, 4, 8

# Each case's family, the intercept and group SD of its linear predictor, and its response.
CASES = {
    "binomial, rare": ("binomial", -3, 2, lambda rng, eta: rng.binomial(1, special.expit(eta))),
    "binomial, common": ("binomial", 0, 2, lambda rng, eta: rng.binomial(1, special.expit(eta))),
    "Poisson, rare": ("poisson", -2.5, 1.5, lambda rng, eta: rng.poisson(np.exp(eta))),
    "Poisson, common": ("poisson", 1, 1, lambda rng, eta: rng.poisson(np.exp(eta))),
    "negative binomial, rare": (
        "negative_binomial", -2, 1.5, lambda rng, eta: rng.poisson(rng.gamma(0.5, 2 * np.exp(eta))),
    ),
    "negative binomial, common": (
        "negative_binomial", 1, 1, lambda rng, eta: rng.poisson(rng.gamma(2, np.exp(eta) / 2)),
    ),
    "gamma": ("gamma", 0, 1, lambda rng, eta: rng.gamma(1, np.exp(eta))),
    "beta": (
        "beta", 0, 0.7, lambda rng, eta: rng.beta(8 * special.expit(eta), 8 * special.expit(-eta)),
    ),
    "Student-t": ("student_t", 0, 0.7, lambda rng, eta: eta + rng.standard_t(4, len(eta))),
    "Gaussian": ("gaussian", 0, 1, lambda rng, eta: rng.normal(eta)),
    "log-normal": ("lognormal", 0, 1, lambda rng, eta: rng.lognormal(eta)),
}  # fmt: skip


def p_value(case: str, number: int) -> float:
    """NaN where a fit or the test is refused."""
    family, intercept, sd, respond = CASES[case]
    rng, g = (
        np.random.default_rng([list(CASES).index(case), number]),
        np.arange(GROUPS * SIZE) // SIZE,
    )
    x, h = rng.normal(size=len(g)), rng.integers(0, LEVELS, len(g))
    y = respond(rng, intercept + 0.3 * x + rng.normal(0, sd, GROUPS)[g])
    data = {"y": y, "x": x, "g": g, "h": h}
    try:
        null, full = (
            psl.Model(formula, data, family=family).fit(progress=False)
            for formula in ("y ~ x + (1 | g)", "y ~ x + (1 | g) + (1 | h)")
        )
        return psl.lrt(null, full).p_value
    except (psl.FitError, psl.UnsupportedError):
        return np.nan


def main() -> None:
    datasets, chosen = int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:]
    print("| Case | Tested | Share with p < 0.05 | Share with p < 0.2 |")
    print("|---" * 4 + "|")
    with ProcessPoolExecutor() as pool:
        for case in chosen or CASES:
            found = np.array(list(pool.map(functools.partial(p_value, case), range(datasets))))
            found = found[np.isfinite(found)]
            shares = " | ".join(f"{np.mean(found < level):.3f}" for level in (0.05, 0.2))
            print(f"| {case} | {len(found)} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
