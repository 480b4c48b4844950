"""Prior against posterior."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.display import numbers
from pystanslab.display.plots.canvas import ALARM, MOST_PANELS, POSTERIOR, PRIOR, label, panels
from pystanslab.display.text import hypothesis_label
from pystanslab.display.zero_text import MOST_HYPOTHESES_SHOWN
from pystanslab.estimators.findings import Conclusions, Verdict
from pystanslab.estimators.runs import Run
from pystanslab.priors import laws
from pystanslab.priors.distributions import Discrete, Distribution
from pystanslab.spec.preview import coding_label
from pystanslab.spec.resolve import Coefficient, Spec
from pystanslab.targets.values import Values

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BINS = 40


def spike_and_slab(found: Conclusions, runs: Sequence[Run]) -> "Figure":
    """The bars and the areas under the curves are probabilities, and each pair sums to 1."""
    spec = found.spec
    parts = [(name, part) for name, x in spec.tested.items() for part in x.parts][:MOST_PANELS]
    figure, axes = panels(len(parts), 2, (3.6, 2.6), width_ratios=[1, 3])
    logs = np.concatenate([run.log_weights.ravel() for run in runs])
    for (name, part), (left, right) in zip(parts, axes, strict=True):
        verdict = found.verdicts[name]
        _masses(left, verdict)
        present = np.concatenate([run.values.has(spec, part) for run in runs])
        draws = np.concatenate([_drawn(spec, part, run.values) for run in runs])[present]
        dist, power, title = _slab(spec, part)
        weights = (
            special.softmax(logs[present]) * verdict.odds.prob_positive if len(draws) else draws
        )
        mass = 1 - verdict.odds.prior_prob_zero
        if isinstance(dist, Discrete):
            _points(
                right,
                np.power(dist.values, 1 / power),
                np.multiply(dist.weights, mass),
                draws,
                weights,
            )
        else:
            _curves(right, dist, power, mass, draws, weights, is_signed=not isinstance(part, str))
        right.set_xlabel(label(title, 60))
    axes[0, 1].legend(frameon=False)
    _flag(figure, found)
    return figure


def _slab(spec: Spec, part: str | Coefficient) -> tuple[Distribution | Discrete, int, str]:
    if isinstance(part, str):
        prior = spec.scales[part]
        title = ", ".join(filter(None, [f"SD of {part}", coding_label(spec, part)]))
        return prior.dist, prior.power, title + ", over sigma" * prior.relative
    column = spec.design.fixed[part[0]].names.index(part[1])
    title = f"{part[0]} ~ " * (part[0] != "mu") + part[1]
    return spec.coefficients[part[0]].dists[column], 1, title


def _drawn(spec: Spec, part: str | Coefficient, values: Values) -> Floats:
    if not isinstance(part, str):
        return values.coefficients[part[0]][:, spec.design.fixed[part[0]].names.index(part[1])]
    values = values.as_priors_describe(spec)
    sds = values.sds[:, [each.name for each in spec.design.components].index(part)]
    return sds / (np.exp(values.coefficients["sigma"][:, 0]) if spec.scales[part].relative else 1)


def _masses(axes: Any, verdict: Verdict) -> None:
    odds = verdict.odds
    bars = axes.bar(
        ["prior", "posterior"], [odds.prior_prob_zero, odds.prob_zero], color=[PRIOR, POSTERIOR]
    )
    side = ("< " if odds.log_bf10 > 0 else "> ") * verdict.is_bound
    figures = [f"{odds.prior_prob_zero:.3g}", side + numbers.probability(-odds.log_posterior_odds)]
    axes.bar_label(bars, figures, padding=2, fontsize="small")
    axes.set(ylim=(0, 1.1), ylabel="Probability", xlabel="Exactly zero")


def _points(axes: Any, places: Floats, prior: Floats, draws: Floats, weights: Floats) -> None:
    nearest = np.abs(np.log(draws)[:, None] - np.log(places)).argmin(axis=1)
    posterior = np.bincount(nearest, weights, len(places))
    for masses, colour, name, width in (
        (prior, PRIOR, "prior", 7),
        (posterior, POSTERIOR, "posterior", 3),
    ):
        axes.vlines(places, 0, masses, color=colour, label=name, linewidth=width)
    axes.set(ylabel="Probability", xlim=(0, None), ylim=(0, None))


def _curves(
    axes: Any,
    dist: Distribution,
    power: int,
    mass: float,
    draws: Floats,
    weights: Floats,
    *,
    is_signed: bool,
) -> None:
    typical = laws.draw(dist, 2000, np.random.default_rng(1)) ** (1 / power)
    ends = np.quantile(typical, [0.15, 0.85], method="lower")
    if weights.sum() > 1e-300:
        bulk = np.quantile(draws, [0.002, 0.99], weights=weights, method="inverted_cdf")
        reach = 3 * np.abs(bulk).max()  # a wide prior must not squeeze the posterior out of sight
        ends = np.r_[bulk + np.ptp(bulk) * np.array([-0.1, 0.1]), ends.clip(-reach, reach)]
    lower, upper = (min(ends.min(), 0) if is_signed else 0), max(ends.max(), 0)
    grid = np.linspace(lower, upper, 401)[1:]
    with np.errstate(all="ignore"):
        prior = mass * np.exp(laws.log_density(dist, grid**power)) * power * grid ** (power - 1)
    axes.plot(grid, prior, color=PRIOR, linewidth=2, label="prior")
    edges = np.linspace(max(ends[0], lower), min(ends[1], upper), _BINS + 1)
    heights = np.histogram(draws, edges, weights=weights)[0] / np.diff(edges)
    axes.stairs(heights, edges, fill=True, color=POSTERIOR, alpha=0.75, label="posterior")
    top = 1.1 * max(heights.max(), np.nan_to_num(prior[8:], posinf=0).max(), 1e-300)
    axes.set(ylabel="Density", xlim=(lower, upper), ylim=(0, top))


def hypotheses(found: Conclusions) -> "Figure":
    shown = sorted(found.combinations, key=lambda x: -x.log_odds.value)[:MOST_HYPOTHESES_SHOWN]
    figure, ((axes,),) = panels(1, 1, (7.2, 0.9 + 0.5 * len(shown)))
    places, logs = np.arange(len(shown)), [each.log_odds.value for each in shown]
    axes.barh(places - 0.19, [x.prior_prob for x in shown], 0.36, color=PRIOR, label="prior")
    bars = axes.barh(places + 0.19, special.expit(logs), 0.36, color=POSTERIOR, label="posterior")
    figures = [numbers.probability(x) if math.fabs(x) < 1e50 else "" for x in logs]
    axes.bar_label(bars, figures, padding=3, fontsize="small")
    axes.set_yticks(places, [label(hypothesis_label(each.present)) for each in shown])
    axes.set(xlim=(0, 1.2), xticks=np.linspace(0, 1, 6), xlabel="Probability", ylabel="Present")
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="lower right")
    _flag(figure, found)
    return figure


def _flag(figure: "Figure", found: Conclusions) -> None:
    if found.problems:
        figure.suptitle("NOT RELIABLE", color=ALARM)
