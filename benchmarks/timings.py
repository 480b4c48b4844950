"""Time each public call in a warm process, on simulated data of two or three sizes.

Prints the table in this folder's README. Takes a few minutes.
"""

import time

import numpy as np
import pandas as pd
from scipy import special

import pystanslab as psl

GROUP_SIZE = 10
SIZES = {
    "gaussian": (200, 100_000, 1_000_000),
    "poisson": (2_000, 20_000),
    "binomial": (200, 2_000),
}
MOST_ROWS_FOR_DRAWS = 100_000
MOST_ROWS_FOR_INDICATOR = 2_000
DESIGNS = ("(1 + x | g)", "(1 | g) + (1 | item)")
DESIGN_SIZES = {"gaussian": (2_000, 20_000), "binomial": (200, 2_000)}


def simulate(family: str, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    group, x = np.arange(rows) // GROUP_SIZE, rng.normal(size=rows)
    eta = 0.2 + 0.4 * x + 0.3 * rng.normal(size=rows // GROUP_SIZE)[group]
    responses = {
        "gaussian": rng.normal(eta),
        "poisson": rng.poisson(np.exp(eta)),
        "binomial": rng.binomial(1, special.expit(eta)),
    }
    return pd.DataFrame({"y": responses[family], "x": x, "g": group, "item": np.arange(rows) % 23})


def time_calls(family: str, rows: int, random: str = "(1 | g)") -> dict[str, float]:
    data, seconds = simulate(family, rows), {}

    def timed(name, call):
        start = time.perf_counter()
        value = call()
        seconds[name] = time.perf_counter() - start
        return value

    model = timed("Model", lambda: psl.Model(f"y ~ x + {random}", data, family=family))
    result = timed("test_zero", lambda: model.test_zero(seed=1, progress=False))
    assert result.reliable
    if rows <= MOST_ROWS_FOR_INDICATOR:
        timed("indicator", lambda: model.test_zero(method="indicator", seed=1, progress=False))
    if rows <= MOST_ROWS_FOR_DRAWS:
        timed("idata", lambda: result.idata)
        timed("sample", lambda: model.sample(seed=1, progress=False))
    fit = timed("fit", lambda: model.fit(engine="embedded", progress=False))
    timed("predict", lambda: fit.predict(data))
    return seconds


def report(family: str, sizes: tuple[int, ...], random: str, calls: list[str]) -> None:
    runs = [time_calls(family, rows, random) for rows in sizes]
    term = random.replace("|", "\\|")
    for rows, run in zip(sizes, runs, strict=True):
        cells = (f"{run[call]:.2f}" if call in run else "" for call in calls)
        print(f"| {family} | `{term}` | {rows:,} |", " | ".join(cells), "|")
    ratios = (f"×{runs[-1][c] / runs[-2][c]:.1f}" if c in runs[-1] else "" for c in calls)
    print("| | | ten times the rows |", " | ".join(ratios), "|", flush=True)


def main() -> None:
    calls = list(time_calls("gaussian", 200))  # also warms the process
    print("| Family | Random terms | Rows |", " | ".join(f"`{call}`" for call in calls), "|")
    print("|---" * (len(calls) + 3) + "|")
    for family, sizes in SIZES.items():
        report(family, sizes, "(1 | g)", calls)
    for random in DESIGNS:
        for family, sizes in DESIGN_SIZES.items():
            report(family, sizes, random, calls)


if __name__ == "__main__":
    main()
