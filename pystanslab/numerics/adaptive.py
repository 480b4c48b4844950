"""Adaptive importance sampling, for long tails that the profiles do not cover.

Under separation the likelihood is flat over a cone of coefficients, so the posterior there follows
the prior, which has no mean if it is Cauchy. In asinh of each such coefficient the tails are
exponential, so a mixture fitted on that scale can cover them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, qr_factor
from pystanslab.numerics.importance import GOOD_EFFICIENCY, LogDensities, Weighted, weigh
from pystanslab.numerics.mixture import Mixture, blend
from pystanslab.numerics.newton import Peak
from pystanslab.numerics.proposal import Blend, Proposal, draw

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 8
# Adaptation ends once the efficiency is usable and a round raises it by less than this factor.
_USABLE, _GAIN = 0.2, 1.1
# A mixture component needs this many effective draws for each axis.
_MOST_COMPONENTS, _DRAWS_AN_AXIS = 10, 12
_FEW_AXES, _EM_STEPS = 8, 15
_LINEAR_SDS = 2.0  # asinh is nearly linear within this many SDs of the mode
# The broad component multiplies every SD by the first. The second is the SD, in asinh units, that
# is added along one axis at a time.
_BROAD, _AXIS_SD = 1.8, 2.2
# Both parts keep this share, since the profiles can cover a region too narrow to learn from draws.
_LEAST_SHARE = 0.2
_BROAD_WEIGHT, _AXES_WEIGHT = 0.2, 0.35  # relative to a weight of 1 for the fitted mixture


@dataclass(frozen=True)
class Axes:
    """The directions in which a posterior has long tails, and those in which it is skewed."""

    natural: Floats  # takes a point to the axes along which the priors' tails lie
    tails: list[int]
    skewed: list[int]

    @property
    def shaped(self) -> list[int]:
        """The axes that the mixture is fitted on. The rest are conditionally normal, and cheap."""
        size = len(self.natural)
        others = range(size) if size <= _FEW_AXES else self.skewed
        return list(dict.fromkeys([*self.tails, *others]))


@dataclass(frozen=True)
class SinhMixture:
    """A draw is centre + basis @ v, where v is from `base` with sinh applied on `sinh_axes`."""

    base: Mixture
    centre: Floats
    basis: Floats
    sinh_axes: list[int]

    @property
    def dimension(self) -> int:
        return self.base.dimension

    def at(self, uniforms: Floats) -> Floats:
        inner = self.base.at(uniforms)
        inner[:, self.sinh_axes] = np.sinh(inner[:, self.sinh_axes].clip(-100, 100))
        return self.centre + inner @ self.basis.T

    def to_base(self, points: Floats) -> Floats:
        inner = np.linalg.solve(self.basis, (points - self.centre).T).T.astype(float)
        inner[:, self.sinh_axes] = np.arcsinh(inner[:, self.sinh_axes])
        return inner

    def log_density(self, points: Floats) -> Floats:
        inner = self.to_base(points)
        log_slopes = np.logaddexp(inner[:, self.sinh_axes], -inner[:, self.sinh_axes]) - np.log(2)
        log_jacobian = log_slopes.sum(axis=1) + np.linalg.slogdet(self.basis)[1]
        return self.base.log_density(inner) - log_jacobian

    def refit(self, points: Floats, weights: Floats) -> "SinhMixture":
        return replace(self, base=self.base.refit(self.to_base(points), weights))


def adapt(
    target: LogDensities, profiles: Proposal, peak: Peak, frame: Axes, rng: np.random.Generator
) -> tuple[Proposal, Weighted]:
    """Refit a mixture to weighted draws until its efficiency stops rising.

    Returns its blend with `profiles`, and the last round of draws.
    """
    root, shaped = frame.natural @ peak.root, frame.shaped
    units = _LINEAR_SDS * np.linalg.norm(root, axis=1)
    normal = Mixture(np.zeros((1, len(root))), (root / units[:, None])[None], np.ones(1))
    space = SinhMixture(normal, peak.point, np.linalg.inv(frame.natural) * units, frame.tails)
    fitted = _normal(np.zeros(len(shaped)), 2 * normal.covariance[np.ix_(shaped, shaped)])
    count, rounds = 600 + 100 * len(shaped) + 15 * len(root), list[Weighted]()
    while True:
        learnt = replace(
            space, base=_extended_to_all_axes(_with_wide_components(fitted), shaped, normal)
        )
        proposal = Blend((profiles, learnt), np.full(2, 0.5))
        if rounds:
            shares = proposal.fair_shares(rounds[-1].points, rounds[-1].weights)
            proposal = replace(proposal, shares=shares.clip(_LEAST_SHARE, 1 - _LEAST_SHARE))
        rounds.append(weigh(target, proposal, draw(proposal, count, rng)))
        if _is_done([each.efficiency for each in rounds]):
            return proposal, rounds[-1]
        inner = space.to_base(np.concatenate([each.points for each in rounds]))
        counts = np.concatenate([_truncated_weights(each) for each in rounds])
        fitted = _fit_mixture(inner[:, shaped], counts, rng)
        normal = normal.refit(inner, counts / counts.sum())


def _is_done(efficiencies: list[float]) -> bool:
    if len(efficiencies) < _LEAST_ROUNDS:
        return False
    *_, before, latest = efficiencies
    has_levelled = _USABLE < latest < _GAIN * before
    return len(efficiencies) == _MOST_ROUNDS or latest > GOOD_EFFICIENCY or has_levelled


def _truncated_weights(drawn: Weighted) -> Floats:
    """Weights that sum to the effective sample size, capped so that no few dominate a fit."""
    weights = np.minimum(drawn.weights, max(np.quantile(drawn.weights, 0.99), 1e-100))
    return weights * weights.sum() / (weights @ weights)


def _normal(mean: Floats, covariance: Floats) -> Mixture:
    return Mixture(mean[None], np.linalg.cholesky(covariance)[None].astype(float), np.ones(1))


def _fit_mixture(points: Floats, counts: Floats, rng: np.random.Generator) -> Mixture:
    """Fit by weighted EM, shrinking each covariance a little towards that of all the points."""
    size, shares = points.shape[1], counts / counts.sum()
    whole = np.atleast_2d(np.cov(points.T, aweights=shares, ddof=0)) + 1e-12 * np.eye(size)
    count = int(np.clip(counts.sum() / (_DRAWS_AN_AXIS * size), 1, _MOST_COMPONENTS))
    means = rng.choice(points, count, p=shares, replace=False)
    mixture = Mixture(means, np.tile(np.linalg.cholesky(whole), (count, 1, 1)), np.ones(count))
    for _ in range(_EM_STEPS):
        logs = mixture.log_heights[:, None] - mixture.squared_distances(points) / 2
        responsibilities = (special.softmax(logs, axis=0) + 1e-9) * counts
        totals = responsibilities.sum(axis=1)
        means = responsibilities @ points / totals[:, None]
        centred = points - means[:, None]
        scatter = (centred * responsibilities[:, :, None]).mT @ centred + size * whole
        roots = np.linalg.cholesky(scatter / (totals + size)[:, None, None])
        mixture = Mixture(means, roots, totals / totals.sum())
    return mixture


def _with_wide_components(fitted: Mixture) -> Mixture:
    """Add a broad component, and one widened along each axis.

    A fitted mixture is too thin where the draws were few, which would give large weights there.
    """
    whole, centre = fitted.covariance, fitted.weights @ fitted.means
    widened = [_normal(centre, whole + np.diag(_AXIS_SD**2 * axis)) for axis in np.eye(len(whole))]
    broad = _normal(centre, _BROAD**2 * whole)
    return blend(
        [fitted, broad, *widened], [1, _BROAD_WEIGHT, *[_AXES_WEIGHT / len(widened)] * len(widened)]
    )


def _extended_to_all_axes(part: Mixture, axes: list[int], normal: Mixture) -> Mixture:
    """Extend a mixture on `axes` with the conditional distribution that `normal` gives the rest."""
    (mean,), size = normal.means, len(axes)
    order = [*axes, *(axis for axis in range(len(mean)) if axis not in axes)]
    lower = qr_factor(normal.roots[0][order].T).T[np.argsort(order)]
    slopes = lower[:, :size] @ np.linalg.inv(lower[axes, :size])
    roots = [np.hstack([slopes @ root, lower[:, size:]]) for root in part.roots]
    return Mixture(mean + (part.means - mean[axes]) @ slopes.T, np.array(roots), part.weights)
