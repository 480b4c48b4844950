"""Time pystanslab beside brms, BayesFactor and lme4, each on one core, and print the tables.

python benchmarks/peers.py [--cache FOLDER] [brms] [first] [BayesFactor] [lme4]

Rscript must be on the PATH, with those packages, bridgesampling and jsonlite.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from cases import cases, public, simulate

import pystanslab as psl

HERE = Path(__file__).parent
TARGETS = (0.16, 0.08, 0.04, 0.02, 0.01, 0.005, 0.0025)
BRMS_REPEATS = {4000: 5, 40_000: 3}
OUR_REPEATS = 10


def in_r(peer: str, data: pd.DataFrame, repeats: int, **job: Any) -> tuple[np.ndarray, float]:
    """Each repeat's answer, and the median time."""
    with tempfile.TemporaryDirectory() as folder:
        table, asked, answered = (Path(folder) / x for x in ("data.csv", "job.json", "result.json"))
        data.to_csv(table, index=False)
        asked.write_text(json.dumps({"peer": peer, "data": str(table), "repeats": repeats} | job))
        subprocess.run(
            ["Rscript", HERE / "peers.R", asked, answered], check=True, capture_output=True
        )
        runs = json.loads(answered.read_text())
    return np.array([x["value"] for x in runs]), statistics.median(x["seconds"] for x in runs)


def repeated(call: Callable[[int], Any], repeats: int) -> tuple[np.ndarray, float]:
    values, seconds = [], []
    for seed in range(repeats):
        start = time.perf_counter()
        values.append(call(seed))
        seconds.append(time.perf_counter() - start)
    return np.array(values), statistics.median(seconds)


def rmse(values: np.ndarray, truth: Any) -> float:
    return float(np.sqrt(np.mean((values - truth) ** 2)))


def against_null(model: psl.Model, **options: Any) -> np.ndarray:
    logs = model.test_zero(cores=1, progress=False, **options).hypotheses["log_ml"].to_numpy()
    return logs[1:] - logs[0]


def as_precise(
    make: Callable[[], psl.Model], truth: Any, error: float
) -> tuple[float, float, float]:
    """The loosest target whose actual error is no larger, that error, and its time."""
    for target in [each for each in TARGETS if each <= max(4 * error, TARGETS[-1])]:
        values, seconds = repeated(
            lambda seed, target=target: against_null(make(), seed=seed, target_mcse=target),
            OUR_REPEATS,
        )
        if rmse(values, truth) <= error:
            break
    return target, rmse(values, truth), seconds


def show(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{x:.3g}" if isinstance(x, float) else str(x) for x in cells),
        "|",
        flush=True,
    )


def heading(*cells: str) -> None:
    print()
    show(*cells)
    print("|---" * len(cells) + "|")


def brms_models(name: str, cache: Path) -> list[dict[str, object]]:
    case = cases()[name]
    return [case.for_brms(full=bool(x)) | {"cache": str(cache / f"{name}_{x}")} for x in (0, 1)]


def brms(cache: Path) -> None:
    heading("Case", "brms draws", "Error", "Seconds", "Our target", "Error", "Seconds", "Ratio")
    for name, case in cases().items():
        truth = case.truth or against_null(case.model(), seed=99, target_mcse=0.003)
        for draws, repeats in BRMS_REPEATS.items():
            values, theirs = in_r(
                "brms", case.data, repeats, models=brms_models(name, cache), draws=draws
            )
            target, error, ours = as_precise(case.model, truth, rmse(values, truth))
            show(
                f"`{name}`",
                f"{draws:,}",
                rmse(values, truth),
                theirs,
                target,
                error,
                ours,
                f"{theirs / ours:.0f}",
            )


def first(cache: Path) -> None:
    heading("Case", "brms, seconds", "Ours", "Ratio", "Of which `import pystanslab`")
    name = "sleep_slope"
    with tempfile.TemporaryDirectory() as empty:
        job = {"models": brms_models(name, Path(empty)), "draws": 4000}
        theirs = repeated(lambda seed: in_r("brms", cases()[name].data, 1, **job)[0], 1)[1]
    code = (
        "import time; start = time.perf_counter(); import pystanslab; "
        "print(time.perf_counter() - start); "
        f"import cases; cases.cases()[{name!r}].model().test_zero(cores=1, progress=False)"
    )
    imports, ours = repeated(
        lambda seed: float(subprocess.check_output([sys.executable, "-c", code], cwd=HERE)), 5
    )
    show(f"`{name}`", theirs, ours, f"{theirs / ours:.0f}", float(np.median(imports)))


def bayes_factor(cache: Path) -> None:
    def like_theirs(formula: str, data: pd.DataFrame, groups: list[str]) -> psl.Model:
        priors = [psl.variance_prior(psl.InverseGamma(0.5, 0.5), x, relative=True) for x in groups]
        priors += [psl.coef_prior(psl.Normal(0, 1e3), "Intercept", dpar=x) for x in ("mu", "sigma")]
        return psl.Model(formula, data, priors=priors)

    heading("Case", "BayesFactor's error", "Seconds", "Our target", "Error", "Seconds", "Ratio")
    jobs = {
        "`penicillin`, all hypotheses": (
            public("Penicillin"), "diameter ~ 1 + (1 | plate) + (1 | sample)", ["plate", "sample"],
            ["diameter ~ plate", "diameter ~ sample", "diameter ~ plate + sample"], 10,
        ),
        "500 groups": (
            simulate("gaussian", 500, 5), "y ~ x + (1 | g)", ["g"], ["y ~ x", "y ~ x + g"], 2,
        ),
    }  # fmt: skip
    for name, (data, formula, groups, formulas, repeats) in jobs.items():
        values, theirs = in_r("BayesFactor", data, repeats, formulas=formulas, factors=groups)

        def make(given: Any = (formula, data, groups)) -> psl.Model:
            return like_theirs(*given)

        truth = against_null(make(), seed=99, target_mcse=0.001)
        if len(groups) == 1:  # our prior for x is not theirs, so only their spread counts
            values = np.diff(values) - np.diff(values).mean() + truth
        target, error, ours = as_precise(make, truth, 0.005)
        show(name, rmse(values, truth), theirs, target, error, ours, theirs / ours)


def lme4(cache: Path) -> None:
    heading(
        "Case", "lme4, seconds", "`Model` and `fit`", "Ratio", "Log-likelihood, ours less theirs"
    )
    jobs = {
        "25,000 rows": (simulate("gaussian", 5000, 5), "y ~ x + (1 | g)"),
        "250,000 rows": (simulate("gaussian", 50_000, 5), "y ~ x + (1 | g)"),
        "`dyestuff2`": (public("Dyestuff2"), "Yield ~ 1 + (1 | Batch)"),
        "`sleep_intercept`": (public("sleepstudy"), "Reaction ~ Days + (1 | Subject)"),
        "`sleep_slope`": (public("sleepstudy"), "Reaction ~ Days + (1 + Days | Subject)"),
        "`penicillin`": (public("Penicillin"), "diameter ~ 1 + (1 | plate) + (1 | sample)"),
        "binary, one factor": (simulate("binomial", 30, 8), "y ~ x + (1 | g)"),
        "binary, crossed": (cases()["crossed_binary"].data, "y ~ x + (1 | g) + (1 | item)"),
        "`insteval`": (public("InstEval"), "y ~ service + (1 | s) + (1 | d) + (1 | dept)"),
    }
    for name, (data, formula) in jobs.items():
        family = "binomial" if "binary" in name else "gaussian"
        repeats = 1 if "insteval" in name else 5
        values, theirs = in_r("lme4", data, repeats, formula=formula, family=family)

        def fit(seed: int, given: Any = (formula, data), family: str = family) -> float:
            return psl.Model(*given, family=family).fit(engine="embedded", progress=False).loglik

        logliks, ours = repeated(fit, repeats)
        show(name, theirs, ours, theirs / ours, f"{logliks[0] - values[0]:.4f}")


PARTS = {"brms": brms, "first": first, "BayesFactor": bayes_factor, "lme4": lme4}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--cache", type=Path, help="keeps brms's compiled models between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.parts:
            PARTS[part](arguments.cache or Path(scratch))


if __name__ == "__main__":
    main()
