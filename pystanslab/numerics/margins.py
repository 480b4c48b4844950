"""A proposal in which each log scale has its own skewed marginal distribution.

A mixture along the profiles reaches the tail of one scale at a time. This proposal reaches every
combination of tails, which is most of the posterior when there are many scales.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.numerics.mixture import Mixture
from pystanslab.numerics.newton import Peak

_SCORES = np.linspace(-3.2, 3.2, 33)


@dataclass(frozen=True)
class Warped:
    """A mixture whose log scales are transformed to given margins.

    `base` draws a normal score for each scale, which is mapped to its quantile. It draws the other
    parameters as they are at typical scales, and these are then widened to suit the scales drawn.
    """

    base: Mixture
    axes: list[int]
    knots: Floats  # by scale and normal score: the scale's quantile
    log_spreads: Floats  # by scale, score and parameter: the log factor on its spread

    @property
    def dimension(self) -> int:
        return self.base.dimension

    def at(self, uniforms: Floats) -> Floats:
        scores = self.base.at(uniforms)
        centre = self.base.means[0]
        points = centre + (scores - centre) * np.exp(self._widening(scores))
        for axis, knots in zip(self.axes, self.knots, strict=True):
            points[:, axis] = _interpolate(scores[:, axis], _SCORES, knots)[0]
        return points

    def log_density(self, points: Floats) -> Floats:
        scores, log_jacobian = self._scores(points)
        return self.base.log_density(scores) + log_jacobian

    def refit(self, points: Floats, weights: Floats) -> "Warped":
        return replace(self, base=self.base.refit(self._scores(points)[0], weights))

    def _scores(self, points: Floats) -> tuple[Floats, Floats]:
        scores, log_jacobian = points.copy(), np.zeros(len(points))
        for axis, knots in zip(self.axes, self.knots, strict=True):
            scores[:, axis], slopes = _interpolate(points[:, axis], knots, _SCORES)
            log_jacobian += np.log(slopes)
        centre, widening = self.base.means[0], self._widening(scores)
        return centre + (scores - centre) / np.exp(widening), log_jacobian - widening.sum(axis=1)

    def _widening(self, scores: Floats) -> Floats:
        total = np.zeros_like(scores)
        for axis, spreads in zip(self.axes, self.log_spreads, strict=True):
            total += spreads[np.searchsorted(_SCORES[1:] - 0.1, scores[:, axis])]
        return total


def _interpolate(values: Floats, before: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Piecewise linear interpolation, extended beyond the knots, and its slope at each value."""
    piece = np.searchsorted(before[1:-1], values)
    slopes = (np.diff(after) / np.diff(before))[piece]
    return after[piece] + slopes * (values - before[piece]), slopes


def warp(peak: Peak, profiles: Mapping[int, Mixture]) -> Warped:
    """Build the proposal from a mode, and the profile of each log scale through it."""
    axes = list(profiles)
    knots = np.array([_quantiles(profile, axis) for axis, profile in profiles.items()])
    log_spreads = np.array(
        [_log_spreads(profiles[axis], axis, own) for axis, own in zip(axes, knots, strict=True)]
    )
    log_spreads[:, :, axes] = 0
    middle = len(_SCORES) // 2
    # The profiles' means are nearer to the posterior mean than the mode is.
    centre = np.mean([profile.weights @ profile.means for profile in profiles.values()], axis=0)
    sds = np.linalg.norm(peak.root, axis=1)
    centre[axes] = 0
    root = peak.root.copy()
    root[axes] /= sds[axes, None]
    base = Mixture(centre[None], root[None], np.ones(1))
    return Warped(base, axes, knots, log_spreads - log_spreads[:, [middle]])


def _quantiles(profile: Mixture, axis: int) -> Floats:
    means, sds = profile.means[:, axis], np.linalg.norm(profile.roots[:, axis], axis=1)
    grid = np.sort((means + sds * np.linspace(-4, 4, 17)[:, None]).ravel())
    shares = special.ndtr((grid[:, None] - means) / sds) @ profile.weights
    quantiles = np.interp(_SCORES, special.ndtri(shares.clip(1e-15, 1 - 1e-15)), grid)
    # The small term keeps the knots strictly increasing, so that the map can be inverted.
    return quantiles + 1e-6 * sds.min() * _SCORES


def _log_spreads(profile: Mixture, axis: int, knots: Floats) -> Floats:
    across = np.log(np.maximum(np.linalg.norm(profile.roots[:, :, :-1], axis=2), 1e-300))
    return np.column_stack([np.interp(knots, profile.means[:, axis], each) for each in across.T])
