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
    "poisson": (200, 2_000, 20_000),
    "binomial": (200, 2_000, 20_000),
}
MOST_ROWS_FOR_DRAWS = 100_000


def simulate(family: str, rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(rows)
    group, x = np.arange(rows) // GROUP_SIZE, rng.normal(size=rows)
    eta = 0.2 + 0.4 * x + 0.3 * rng.normal(size=rows // GROUP_SIZE)[group]
    responses = {
        "gaussian": rng.normal(eta),
        "poisson": rng.poisson(np.exp(eta)),
        "binomial": rng.binomial(1, special.expit(eta)),
    }
    return pd.DataFrame({"y": responses[family], "x": x, "g": group})


def time_calls(family: str, rows: int) -> dict[str, float]:
    data, seconds = simulate(family, rows), {}

    def timed(name, call):
        start = time.perf_counter()
        value = call()
        seconds[name] = time.perf_counter() - start
        return value

    model = timed("Model", lambda: psl.Model("y ~ x + (1 | g)", data, family=family))
    result = timed("test_zero", lambda: model.test_zero(seed=1, progress=False))
    assert result.reliable
    if rows <= MOST_ROWS_FOR_DRAWS:
        timed("idata", lambda: result.idata)
        timed("sample", lambda: model.sample(seed=1, progress=False))
    fit = timed("fit", lambda: model.fit(engine="embedded", progress=False))
    timed("predict", lambda: fit.predict(data))
    return seconds


def main() -> None:
    calls = list(time_calls("gaussian", 200))  # also warms the process
    print("| Family | Rows |", " | ".join(f"`{call}`" for call in calls), "|")
    print("|---" * (len(calls) + 2) + "|")
    for family, sizes in SIZES.items():
        runs = [time_calls(family, rows) for rows in sizes]
        for rows, run in zip(sizes, runs, strict=True):
            cells = (f"{run[call]:.2f}" if call in run else "" for call in calls)
            print(f"| {family} | {rows:,} |", " | ".join(cells), "|")
        ratios = (f"×{runs[2][c] / runs[1][c]:.1f}" if c in runs[2] else "" for c in calls)
        print("| | ten times the rows |", " | ".join(ratios), "|", flush=True)


if __name__ == "__main__":
    main()
