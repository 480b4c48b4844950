"""Sensitivity curves, predictive checks and calibration."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pystanslab.assessment.predictive import Predictions
from pystanslab.display.plots.canvas import ALARM, MOST_PANELS, POSTERIOR, PRIOR, label, panels
from pystanslab.display.text import hypothesis_label
from pystanslab.errors import OptionError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EVIDENCE_SHOWN = 3  # times the log of a strong Bayes factor


def sensitivity(table: pd.DataFrame) -> "Figure":
    if (
        not isinstance(table, pd.DataFrame)
        or not {"component", "log_bf10"} <= set(table)
        or table.empty
    ):
        raise OptionError(
            "plot_sensitivity takes a table with rows, from one of the sensitivities."
        )
    groups = list(table.groupby("component", sort=False))[:MOST_PANELS]
    columns = min(len(groups), 3)
    figure, axes = panels(
        math.ceil(len(groups) / columns), columns, (5 if columns == 1 else 3.3, 2.8)
    )
    for (name, own), each in zip(groups, axes.flat, strict=False):
        (_stretch_curves if "scale" in table else _odds_curve)(each, own)
        each.set_title(label(name, 32), fontsize="medium")
    for each in axes.flat[len(groups) :]:
        each.set_visible(False)
    if "prior" in table:
        curves = axes[0, 0].containers
        names = [label(each) for each in table["prior"].unique()]
        figure.legend(
            curves, names, frameon=False, loc="outside lower center", ncols=min(columns + 1, 3)
        )
    return figure


def _stretch_curves(axes: Any, table: pd.DataFrame) -> None:
    is_slab = "prior" not in table
    for _, rows in [("", table)] if is_slab else table.groupby("prior", sort=False):
        rows = rows.sort_values("scale")
        errors = 2 * rows["log_bf10_mcse"].fillna(0).clip(upper=1e3)
        colour = POSTERIOR if is_slab else None
        axes.errorbar(
            rows["scale"], rows["log_bf10"], errors, marker="o", markersize=4, color=colour
        )
    for note, rows in (
        ("bound", table[table["is_bound"]]),
        ("unreliable", table[~table["reliable"]]),
    ):
        for point in zip(rows["scale"], rows["log_bf10"], strict=True):
            axes.annotate(
                note, point, (3, 4), textcoords="offset points", color=ALARM, size="x-small"
            )
    lower, upper = axes.get_ylim()  # a range of at least 1, so that noise looks like noise
    spare = max(1 - (upper - lower), 0) / 2
    axes.axhline(0, color=PRIOR, linewidth=1)
    axes.set_ylim(lower - spare, upper + spare)
    axes.set(
        xscale="log", ylabel="log BF10", xlabel=f"Stretch of the {'slab' if is_slab else 'prior'}"
    )
    axes.minorticks_off()
    scales = np.unique(table["scale"])[:: math.ceil(table["scale"].nunique() / 7)]
    axes.set_xticks(scales, [f"{each:.3g}" for each in scales])


def _odds_curve(axes: Any, table: pd.DataFrame) -> None:
    first, priors = table.iloc[0], np.linspace(0.001, 0.999, 300)
    axes.plot(priors, special.expit(special.logit(priors) - first["log_bf10"]), color=POSTERIOR)
    axes.plot(table["prior_prob_zero"], table["prob_zero"], "o", markersize=4, color=POSTERIOR)
    axes.plot([0, first["flips_at"], first["flips_at"]], [0.5, 0.5, 0], color=PRIOR, linestyle="--")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel="Prior P(zero)")
    axes.set_ylabel("Posterior P(zero)" + ": a bound" * bool(first["is_bound"]))


def predictive(kind: str, predictions: Sequence[Predictions]) -> "Figure":
    failures = {name for each in predictions for name in each.failed}
    shown = sorted(predictions[0].comparisons, key=lambda name: name not in failures)[:MOST_PANELS]
    names = [name for name in predictions[0].comparisons if name in shown]
    figure, axes = panels(len(names), len(predictions), (max(2.4, 6.4 / len(predictions)), 1.15))
    for row, name in zip(axes, names, strict=True):
        for each, own in zip(row, predictions, strict=True):
            comparison, failed = own.comparisons[name], name in own.failed
            observed, (lower, _, upper) = comparison.observed.mean(), comparison.quantiles
            ends = np.clip([lower, upper], -1e100, 1e100)
            margin = 0.25 * np.ptp(ends) or 0.1 * abs(ends[0]) or 1
            bins = np.linspace(ends[0] - margin, ends[1] + margin, 30)
            each.stairs(np.histogram(comparison.replicated, bins)[0], bins, fill=True, color=PRIOR)
            colour = ALARM if failed else POSTERIOR
            each.axvspan(
                *np.quantile(comparison.observed, [0.025, 0.975]), color=colour, alpha=0.15, lw=0
            )
            each.axvline(observed, color=colour, linewidth=2)
            each.set_yticks([])
            each.spines["left"].set_visible(False)
            each.locator_params(axis="x", nbins=4)
            each.tick_params(labelsize="small")
        row[0].set_ylabel(label(name, 16), rotation=0, ha="right", va="center", fontsize="small")
    for each, own in zip(axes[0], predictions, strict=True):
        each.set_title(label(f"Present: {hypothesis_label(own.present)}", 26), fontsize="small")
    title = f"{kind.capitalize()} predictions (grey) and the data (line; red if the check failed)"
    figure.suptitle(title, fontsize="medium")
    return figure


def calibration(trials: pd.DataFrame, strong: float) -> "Figure":
    if trials.empty:
        raise OptionError("No data set gave a reliable test, so there is nothing to plot.")
    groups = list(trials.groupby("component", sort=False))[:MOST_PANELS]
    figure, axes = panels(len(groups), 2, (3.8, 3))
    limit = _EVIDENCE_SHOWN * math.log(strong)
    for (name, own), (left, right) in zip(groups, axes, strict=True):
        exact = own[~own["is_bound"]]
        for _, members in exact.groupby((exact["prob_zero"] * 8).astype(int).clip(upper=7)):
            stated = members["prob_zero"].to_numpy()
            error = 2 * math.sqrt(stated @ (1 - stated)) / len(stated)
            left.errorbar(stated.mean(), members["is_zero"].mean(), error, fmt="o", color=POSTERIOR)
        left.axline((0, 0), slope=1, color=PRIOR, linewidth=1)
        left.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xlabel="Stated P(zero)")
        left.set(ylabel="Share truly zero, ± 2 errors", title=label(name, 32))
        for is_zero, colour, truth in ((True, PRIOR, "truly zero"), (False, POSTERIOR, "present")):
            values = own["log_bf10"][own["is_zero"] == is_zero].clip(-limit, limit)
            right.hist(values, np.linspace(-limit, limit, 31), color=colour, alpha=0.7, label=truth)
        for sign in (-1, 1):
            right.axvline(sign * math.log(strong), color="black", linestyle=":", linewidth=1)
        right.set(xlabel=f"log BF10, cut at ±{limit:.1f}", ylabel="Data sets")
    axes[0, 1].legend(frameon=False, fontsize="small")
    return figure
