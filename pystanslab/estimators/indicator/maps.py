"""From standard normal coordinates to one hypothesis's parameters.

Every hypothesis reads the same standard coordinates through its own map, so a point that suits one
suits the others, however far apart their posteriors lie. The coordinates that it does not use keep
a standard normal pseudo-prior. The maps affect only how well the indicators mix.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats

_SCORES = np.linspace(-2.5, 2.5, 21)
_NOTICEABLE = 0.15  # a change in a parameter's centre or width, in SDs; less is mostly noise


@dataclass(frozen=True)
class Map:
    """A parameter is shift + slope·s + bend·log Φ(s), for correlated normal scores s.

    The last term gives a log SD its long tail towards zero. A parameter that the hypothesis does
    not use is held at its shift.
    """

    active: Bools
    shift: Floats
    slope: Floats
    bend: Floats
    correlation: Floats

    def at(self, scores: Floats | float) -> Floats:
        return self.shift + self.slope * scores + self.bend * special.log_ndtr(scores)

    @property
    def width(self) -> Floats:
        return (self.at(1) - self.at(-1)) / 2

    def distance(self, other: "Map") -> float:
        """How far apart the two maps centre their shared parameters, in this one's SDs."""
        both = self.active & other.active
        return float(np.linalg.norm((other.at(0) - self.at(0))[both] / self.width[both]))

    @property
    def root(self) -> Floats:
        """The symmetric root of the correlations, which keeps coordinates near parameters."""
        both = np.outer(self.active, self.active)
        levels, axes = np.linalg.eigh(np.where(both, self.correlation, np.eye(len(both))))
        return (axes * np.sqrt(levels)) @ axes.T


def fit_map(points: Floats, weights: Floats, active: Bools, skewed: Sequence[int]) -> Map:
    """Fit a map to weighted draws, whose unused coordinates are constant."""
    size = len(active)
    shift, slope, bend = weights @ points, np.zeros(size), np.zeros(size)
    scores = np.zeros_like(points)
    for axis in np.flatnonzero(active):
        order = np.argsort(points[:, axis])
        values, shares = points[order, axis], np.cumsum(weights[order]) - weights[order] / 2
        scores[order, axis] = special.ndtri(shares.clip(1e-6, 1 - 1e-6))
        slope[axis] = max(np.sqrt(weights[order] @ (values - shift[axis]) ** 2), 1e-12)
        if axis in skewed:
            quantiles = np.interp(special.ndtr(_SCORES), shares, values)
            shift[axis], slope[axis], bend[axis] = _fit_bend(quantiles)
    products = (scores.T * weights) @ scores + np.diag(np.where(active, weights @ weights, 1))
    sds = np.sqrt(np.diag(products))
    return Map(active, shift, slope, bend, products / np.outer(sds, sds))


def _fit_bend(quantiles: Floats) -> Floats:
    from scipy import optimize  # slow to import

    # log Φ levels off, so the slope alone must reach the upper tail.
    least_slope = max(0.85 * (quantiles[-1] - quantiles[-5]) / (_SCORES[-1] - _SCORES[-5]), 1e-12)
    columns = np.column_stack([np.ones(len(_SCORES)), _SCORES, special.log_ndtr(_SCORES)])
    trust = np.exp(-(_SCORES**2) / 4)
    bounds = [-np.inf, least_slope, 0], np.inf
    return optimize.lsq_linear(columns * trust[:, None], quantiles * trust, bounds, "bvls").x


def aligned(own: Map, axes: Sequence[int], fullest: Map, draws: Floats) -> Map:
    """The map with `axes` taken from the fullest hypothesis and the quartiles of its draws.

    A long tail then runs in the same direction under every hypothesis.
    """
    chosen = np.isin(np.arange(len(own.active)), axes) & own.active
    lower, middle, upper = np.quantile(draws[:, : len(chosen)], [0.25, 0.5, 0.75], axis=0)
    correlation = np.where(chosen[:, None], fullest.correlation, own.correlation)
    return replace(
        own,
        shift=np.where(chosen, middle, own.shift),
        slope=np.where(chosen, (upper - lower) / 1.35, own.slope),
        correlation=correlation * (chosen == chosen[:, None]),
    )


def combine(full: Map, reduced: Sequence[Map]) -> Map:
    """A map for the hypothesis that drops every term that any of `reduced` drops.

    Each parameter takes its shape from the map that changes it most, and adds the changes that the
    others make.
    """
    maps = [full, *reduced]
    shifts, slopes, bends = np.array(
        [(each.shift, each.slope, each.bend) for each in maps]
    ).swapaxes(0, 1)
    actives, axes = np.array([each.active for each in maps]), np.arange(len(full.active))
    active, centres = np.logical_and.reduce(actives), np.array([each.at(0) for each in maps])
    widths = np.where(active, [each.width for each in maps], 1)
    moves, log_ratios = centres - centres[0], np.log(widths / widths[0])
    changes = np.hypot(moves / widths, log_ratios)
    main = np.where(active, changes.argmax(axis=0), actives.argmin(axis=0)), axes
    changes[main] = 0
    noticed = active & (changes > _NOTICEABLE)
    move, ratio = np.sum(moves * noticed, axis=0), np.exp(np.sum(log_ratios * noticed, axis=0))
    shift = centres[main] + move + ratio * (shifts[main] - centres[main])
    return Map(active, shift, ratio * slopes[main], ratio * bends[main], full.correlation)


def corrected(wanted: Map, seen: Map, actual: Map) -> Map:
    """Correct `wanted` by the error that `combine` made for a nearby hypothesis.

    For that hypothesis, `combine` gave `seen` and a pilot run gave `actual`.
    """
    shared = wanted.active & actual.active
    ratio = np.divide(wanted.width, seen.width, out=np.ones(len(shared)), where=shared)
    centre = actual.at(0) + wanted.at(0) - seen.at(0)
    return replace(
        wanted,
        shift=np.where(shared, centre + ratio * (actual.shift - actual.at(0)), wanted.shift),
        slope=np.where(shared, ratio * actual.slope, wanted.slope),
        bend=np.where(shared, ratio * actual.bend, wanted.bend),
    )
