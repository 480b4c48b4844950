"""Time each public call, and the largest cases with their memory, and print the tables.

python benchmarks/timings.py [calls] [cmdstan] [scale]

Run `scale` alone or first: its processes inherit this one's peak memory.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from cases import public, simulate
from peers import heading, show

import pystanslab as psl

CALLS = (
    "Model",
    "test_zero",
    "indicator",
    "idata",
    "sensitivity",
    "save",
    "sample",
    "fit",
    "predict",
)
GROUP_SIZE = 10
DESIGNS = (
    ("gaussian", "(1 | g)", 2000),
    ("gaussian", "(1 + x | g)", 2000),
    ("gaussian", "(1 | g) + (1 | item)", 2000),
    ("poisson", "(1 | g)", 1000),
    ("binomial", "(1 | g)", 200),
    ("binomial", "(1 + x | g)", 200),
    ("binomial", "(1 | g) + (1 | item)", 200),
)


def time_calls(family: str, random: str, rows: int, engine: str) -> dict[str, float]:
    data, seconds = simulate(family, rows // GROUP_SIZE, GROUP_SIZE), {}

    def timed(name, call):
        start = time.perf_counter()
        value = call()
        seconds[name] = time.perf_counter() - start
        return value

    options = {"seed": 1, "engine": engine, "progress": False}
    model = timed("Model", lambda: psl.Model(f"y ~ x + {random}", data, family=family))
    result = timed("test_zero", lambda: model.test_zero(**options))
    assert result.reliable
    timed("indicator", lambda: model.test_zero(method="indicator", **options))
    timed("idata", lambda: result.idata)
    timed("sensitivity", result.sensitivity)
    with tempfile.TemporaryDirectory() as folder:
        timed("save", lambda: result.save(Path(folder) / "result.nc"))
    timed("sample", lambda: model.sample(**options))
    fit = timed("fit", lambda: model.fit(engine=engine, progress=False))
    timed("predict", lambda: fit.predict(data))
    return seconds


def calls(engine: str = "embedded", designs: tuple = DESIGNS) -> None:
    heading("Family", "Random terms", "Rows", *(f"`{call}`" for call in CALLS))
    for family, random, rows in designs:
        time_calls(family, random, 200, engine)  # imports, translates and compiles
        small, large = (time_calls(family, random, each, engine) for each in (rows, 10 * rows))
        term = random.replace("|", "\\|")
        show(family, f"`{term}`", f"{rows:,}", *(f"{small[call]:.2f}" for call in CALLS))
        show("", "", "×10", *(f"×{large[call] / small[call]:.1f}" for call in CALLS))


def large_case(family: str, groups: int) -> tuple[float, float, float]:
    if groups:
        data, formula, options = simulate(family, groups, GROUP_SIZE), "y ~ x + (1 | g)", {}
        priors = []
    else:
        data, formula = public("InstEval"), "y ~ service + (1 | s) + (1 | d) + (1 | dept)"
        priors, options = (
            [psl.sd_prior(psl.SpikeSlab(psl.HalfNormal(0.25)), "dept")],
            {"target_mcse": 0.05},
        )
    start = time.perf_counter()
    result = psl.Model(formula, data, family=family, priors=priors).test_zero(
        seed=1, progress=False, **options
    )
    assert result.reliable
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return result.summary()["log_bf10_mcse"].item(), time.perf_counter() - start, gigabytes


def scale() -> None:
    heading("Case", "Stated error", "Seconds", "Peak GB")
    sizes = [("gaussian", 10_000), ("gaussian", 100_000), ("binomial", 1000), ("binomial", 10_000)]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for family, groups in [*sizes, ("gaussian", 0)]:
            name = f"{family}, {groups * GROUP_SIZE:,} rows" if groups else "`insteval`"
            show(name, *pool.submit(large_case, family, groups).result())


PARTS = {"calls": calls, "cmdstan": lambda: calls("cmdstan", DESIGNS[:1]), "scale": scale}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
