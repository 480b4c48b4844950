"""The tables of how a result depends on its priors."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
from scipy import special

from pystanslab.assessment.sensitivity import Sensitivity
from pystanslab.assessment.stretch import Stretch
from pystanslab.display.tables import verdict_row
from pystanslab.errors import positive_numbers, warn
from pystanslab.estimators.findings import Conclusions, Verdict
from pystanslab.estimators.runs import Run
from pystanslab.numerics.odds import Odds
from pystanslab.runtime.progress import Progress

SCALES = (0.25, 0.5, 1, 2, 4)
NUISANCE_SCALES = (0.5, 1, 2)
PROB_ZEROS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
TARGET_MCSE = 0.03
_FIGURES = ("log_bf10", "log_bf10_mcse", "prob_zero", "prob_zero_mcse", "is_bound")


def stretch_table(
    found: Conclusions,
    runs: Sequence[Run],
    stretches: Sequence[Stretch],
    scales: Sequence[float],
    target_mcse: float,
    progress: Progress,
) -> pd.DataFrame:
    factors = positive_numbers("scales", scales)
    replace(found.settings, target_mcse=target_mcse)  # checks it
    for stretch in stretches:  # refuses an extreme prior before any long work
        for factor in (min(factors), max(factors)):
            stretch.applied(found.spec, factor)
    sensitivity = Sensitivity(found, runs, target_mcse, progress)
    rows = [row for stretch in stretches for row in sensitivity.along(stretch, factors)]
    if doubtful := [row for row in rows if row.problems]:
        first = doubtful[0]
        warn(
            f"{len(doubtful)} of {len(rows)} rows are not reliable, such as {first.prior!r} at "
            f"scale {first.scale:g}. {' '.join(first.problems)}"
        )
    return pd.DataFrame(
        [
            {"prior": row.prior, "component": row.component, "scale": row.scale}
            | verdict_row(row.verdict)
            | {"source": row.source, "pareto_k": row.pareto_k, "reliable": not row.problems}
            for row in rows
        ],
        columns=["prior", "component", "scale", *_FIGURES, "source", "pareto_k", "reliable"],
    )


def odds_table(verdicts: dict[str, Verdict], prob_zeros: Sequence[float]) -> pd.DataFrame:
    """A component's Bayes factor does not depend on its own prior probability."""
    priors, rows = positive_numbers("prob_zeros", prob_zeros, below=1), []
    for name, verdict in verdicts.items():
        log_bf10 = verdict.odds.log_bf10
        flip = {"flips_at": special.expit(log_bf10)}
        flip["flips_at_mcse"] = verdict.error * flip["flips_at"] * special.expit(-log_bf10)
        rows += [
            {"component": name} | verdict_row(replace(verdict, odds=Odds(log_bf10, prior))) | flip
            for prior in priors
        ]
    return pd.DataFrame(rows).drop(columns="bf10")
