"""What goes into the HTML report."""

import base64
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO

import pandas as pd

from pystanslab.evidence.odds import Odds
from pystanslab.inference.findings import Conclusions, Verdict
from pystanslab.report import numbers
from pystanslab.report.draws import Store
from pystanslab.report.html import fill
from pystanslab.report.methods_text import methods_paragraph
from pystanslab.report.plots import DIAGNOSTICS
from pystanslab.report.plots.canvas import as_png
from pystanslab.report.text import Section, Table
from pystanslab.report.zero_text import describe, verdict_figures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pystanslab.report.zero_test import ZeroTest

_CHECKS_SHOWN = (
    "sampler", "draws", "rhat", "ess", "divergences", "pareto_k", "switches", "indicator_rhat",
    "integration", "integration_error", "problems",
)  # fmt: skip


@dataclass(frozen=True)
class _Image:
    description: str
    width: int
    png: str


@dataclass(frozen=True)
class _Chapter:
    title: str
    sections: Sequence[Section]
    images: Sequence[_Image] = field(default_factory=tuple)


def write_page(file: BinaryIO, result: "ZeroTest", found: Conclusions, store: Store) -> None:
    (title, *opening), *results, priors, method = describe(found)
    slabs, nuisance = result.sensitivity(), result.nuisance_sensitivity()
    checks, prior_checks = result.predictive_checks(), result.predictive_checks("prior")
    chapters = [
        _Chapter(
            "Results",
            [opening, *results],
            [
                _image("Prior and posterior of each tested term", result.plot()),
                _image("Probabilities of the hypotheses", result.plot_hypotheses()),
            ],
        ),
        _Chapter("Estimates", [["Means and central 95% intervals.", _table(result.estimates())]]),
        _Chapter("Priors", [priors]),
        _sensitivity(result, found, slabs, nuisance),
        _Chapter(
            "Predictive checks",
            checks._sections() + prior_checks._sections(),
            [_image("Posterior predictive checks", checks.plot())],
        ),
        _Chapter(
            "Diagnostics",
            [method, [_table(result.diagnostics.filter(_CHECKS_SHOWN))]],
            [_image(f"{kind} plot", result.plot_diagnostics(kind)) for kind in DIAGNOSTICS],
        ),
        _Chapter(
            "Methods",
            [
                [methods_paragraph(found, store.versions(), slabs)],
                [Table([("Seed", str(result.seed)), *store.versions().items()], has_header=False)],
            ],
        ),
    ]
    alerts = ["These figures are not reliable. See the diagnostics."] * (not result.reliable)
    alerts += [each._verdict() for each in (checks, prior_checks) if each.all_fit_badly]
    programs = defaultdict(list)
    for label, code in store.programs().items():
        programs[code].append(label)
    page = fill("page.html", title=title, alerts=alerts, chapters=chapters, programs=programs)
    file.write(page.encode())


def _sensitivity(
    result: "ZeroTest", found: Conclusions, slabs: pd.DataFrame, nuisance: pd.DataFrame
) -> _Chapter:
    def stretched(table: pd.DataFrame) -> Table:
        rows = [["Prior", "Component", "Scale", "P(zero)", "BF10", "log BF10", "From"]]
        for row in table.to_dict("records"):
            odds = Odds(row["log_bf10"], found.spec.tested[row["component"]].prob_zero)
            figures = verdict_figures(Verdict(odds, row["log_bf10_mcse"], row["is_bound"]))
            source = row["source"] + ": NOT RELIABLE" * (not row["reliable"])
            scale = f"{row['scale']:g}"
            rows.append([row.get("prior", "slab"), row["component"], scale, *figures, source])
        return Table(rows)

    flips = [("Component", "Prior P(zero) at which the posterior one is a half")]
    for name, verdict in found.verdicts.items():
        side = ("above " if verdict.odds.log_bf10 > 0 else "below ") * verdict.is_bound
        flips.append((name, side + numbers.probability(verdict.odds.log_bf10)))
    sections: list[Section] = [["Each slab, stretched on the SD scale.", stretched(slabs)]]
    curves = {"the slabs": slabs, "the prior probability of zero": result.odds_sensitivity()}
    if len(nuisance):
        sections.append(["The other priors, stretched in every hypothesis.", stretched(nuisance)])
        curves["the other priors"] = nuisance
    images = [_image(f"Sensitivity to {x}", result.plot_sensitivity(t)) for x, t in curves.items()]
    return _Chapter("Sensitivity", [*sections, [Table(flips)]], images)


def _table(frame: pd.DataFrame) -> Table:
    def text(value: Any) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else f"{value:.5g}"
        return str(value)

    flat = frame.reset_index()
    return Table([list(flat.columns), *([*map(text, row)] for row in flat.itertuples(index=False))])


def _image(description: str, figure: "Figure") -> _Image:
    width = round(96 * figure.get_figwidth())
    return _Image(description, width, base64.b64encode(as_png(figure)).decode())
