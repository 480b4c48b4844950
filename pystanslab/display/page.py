"""What goes into the HTML report."""

import base64
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, BinaryIO

import pandas as pd

from pystanslab.display import numbers, plots
from pystanslab.display.html import fill
from pystanslab.display.methods_text import methods_paragraph
from pystanslab.display.plots.canvas import as_png
from pystanslab.display.tables import diagnostics_table
from pystanslab.display.text import Section, Table
from pystanslab.display.zero_text import describe, verdict_figures
from pystanslab.estimators.findings import Conclusions, Verdict
from pystanslab.numerics.odds import Odds

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


@dataclass(frozen=True)
class Checked:
    """One predictive check, as the page shows it."""

    sections: list[Section]
    alert: str | None


@dataclass(frozen=True)
class Contents:
    found: Conclusions
    estimates: pd.DataFrame
    slabs: pd.DataFrame
    nuisance: pd.DataFrame
    odds: pd.DataFrame
    checks: list[Checked]
    evidence_plot: "Figure"
    checks_plot: "Figure"
    diagnostic_plots: dict[str, "Figure"]
    versions: dict[str, str]
    programs: dict[str, str]


def write_page(file: BinaryIO, contents: Contents) -> None:
    found, versions = contents.found, contents.versions
    (title, *opening), *results, priors, method = describe(found)
    chapters = [
        _Chapter(
            "Results",
            [opening, *results],
            [
                _image("Prior and posterior of each tested term", contents.evidence_plot),
                _image("Probabilities of the hypotheses", plots.hypotheses(found)),
            ],
        ),
        _Chapter("Estimates", [["Means and central 95% intervals.", _table(contents.estimates)]]),
        _Chapter("Priors", [priors]),
        _sensitivity(contents),
        _Chapter(
            "Predictive checks",
            [section for each in contents.checks for section in each.sections],
            [_image("Posterior predictive checks", contents.checks_plot)],
        ),
        _Chapter(
            "Diagnostics",
            [method, [_table(diagnostics_table(found).filter(_CHECKS_SHOWN))]],
            [_image(f"{kind} plot", x) for kind, x in contents.diagnostic_plots.items()],
        ),
        _Chapter(
            "Methods",
            [
                [methods_paragraph(found, versions, contents.slabs)],
                [Table([("Seed", str(found.settings.seed)), *versions.items()], has_header=False)],
            ],
        ),
    ]
    alerts = ["These figures are not reliable. See the diagnostics."] * bool(found.problems)
    alerts += [each.alert for each in contents.checks if each.alert]
    programs = defaultdict(list)
    for label, code in contents.programs.items():
        programs[code].append(label)
    page = fill("page.html", title=title, alerts=alerts, chapters=chapters, programs=programs)
    file.write(page.encode())


def _sensitivity(contents: Contents) -> _Chapter:
    found, slabs, nuisance = contents.found, contents.slabs, contents.nuisance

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
    curves = {"the slabs": slabs, "the prior probability of zero": contents.odds}
    if len(nuisance):
        sections.append(["The other priors, stretched in every hypothesis.", stretched(nuisance)])
        curves["the other priors"] = nuisance
    images = [_image(f"Sensitivity to {x}", plots.sensitivity(t)) for x, t in curves.items()]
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
