"""A proposal learnt from weighted draws, for a posterior that the walks do not cover.

Separated data leave a wedge of the coefficients' prior, which under Cauchy priors has no mean.
In asinh of each coefficient its tails are exponential, and a mixture can fill it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.evidence.importance import GOOD_EFFICIENCY, LogDensities, Weighted, weigh
from pystanslab.evidence.mixture import Mixture, blend
from pystanslab.evidence.newton import Peak
from pystanslab.evidence.proposal import Blend, Proposal, draw

_LEAST_ROUNDS, _MOST_ROUNDS = 3, 8
_USABLE, _GAIN = 0.3, 1.1  # an efficiency, and its least rise in a round
_MOST_COMPONENTS, _DRAWS_AN_AXIS = 10, 12  # effective draws, for each component
_EM_STEPS = 15
_BROAD, _ARM = 1.8, 2.2  # a multiple of the SDs, and an SD in asinh units
_BACKING = 0.22  # the weight of each, if the fit has 1
_LINEAR_SDS = 2.0  # asinh leaves this much of the peak nearly unbent
_SHARES = np.array([0.2, 0.8])  # the walks stay, since they can follow a ridge too narrow to learn


@dataclass(frozen=True)
class Stretched:
    """A point is centre + basis @ v, where v is a draw of `base`, with sinh taken if `bent`."""

    base: Mixture
    centre: Floats
    basis: Floats
    bent: Bools

    @property
    def dimension(self) -> int:
        return self.base.dimension

    def at(self, uniforms: Floats) -> Floats:
        inner = self.base.at(uniforms)
        inner[:, self.bent] = np.sinh(inner[:, self.bent].clip(-100, 100))
        return self.centre + inner @ self.basis.T

    def squeezed(self, points: Floats) -> Floats:
        linear = np.linalg.solve(self.basis, (points - self.centre).T).T
        return np.where(self.bent, np.arcsinh(linear), linear)

    def log_density(self, points: Floats) -> Floats:
        inner = self.squeezed(points)
        log_slopes = np.logaddexp(inner, -inner)[:, self.bent] - np.log(2)
        log_jacobian = log_slopes.sum(axis=1) + np.linalg.slogdet(self.basis)[1]
        return self.base.log_density(inner) - log_jacobian

    def refit(self, points: Floats, weights: Floats) -> "Stretched":
        return replace(self, base=self.base.refit(self.squeezed(points), weights))


def stretched_round(peak: Peak, natural: Floats, bent: Bools) -> Stretched:
    """A wide first guess. `natural` maps a point to the axes along which the priors' tails lie."""
    root = natural @ peak.root
    units = _LINEAR_SDS * np.linalg.norm(root, axis=1)
    base = Mixture(np.zeros((1, len(root))), (2 * root / units[:, None])[None], np.ones(1))
    return Stretched(base, peak.point, np.linalg.inv(natural) * units, bent)


def adapt(
    target: LogDensities, walks: Proposal, learnt: Stretched, rng: np.random.Generator
) -> tuple[Proposal, Weighted]:
    """Refit `learnt` to all draws so far until it stops gaining. Also gives its last draws."""
    count, rounds = 800 + 100 * walks.dimension, list[Weighted]()
    while True:
        proposal = Blend((walks, learnt), _SHARES)
        rounds.append(weigh(target, proposal, draw(proposal, count, rng)))
        if _is_done([each.efficiency for each in rounds]):
            return proposal, rounds[-1]
        points = learnt.squeezed(np.concatenate([each.points for each in rounds]))
        weights = np.concatenate([_votes(each) for each in rounds])
        learnt = replace(learnt, base=_backed(_fit_mixture(points, weights, rng), learnt.bent))


def _is_done(efficiencies: list[float]) -> bool:
    if len(efficiencies) < _LEAST_ROUNDS:
        return False
    *_, before, latest = efficiencies
    has_levelled = _USABLE < latest < _GAIN * before
    return len(efficiencies) == _MOST_ROUNDS or latest > GOOD_EFFICIENCY or has_levelled


def _votes(drawn: Weighted) -> Floats:
    """Weights that sum to the effective draws, cut so that no few of them decide a fit."""
    most = np.sort(drawn.weights)[-2 * drawn.points.shape[1] - 3]
    weights = np.minimum(drawn.weights, max(most, 1e-100))
    return weights * weights.sum() / (weights @ weights)


def _fit_mixture(points: Floats, votes: Floats, rng: np.random.Generator) -> Mixture:
    """By weighted EM, with each covariance drawn a little towards that of the whole."""
    size, shares = points.shape[1], votes / votes.sum()
    whole = np.atleast_2d(np.cov(points.T, aweights=shares, ddof=0)) + 1e-12 * np.eye(size)
    count = int(np.clip(votes.sum() / (_DRAWS_AN_AXIS * size), 1, _MOST_COMPONENTS))
    means = rng.choice(points, count, p=shares, replace=False)
    mixture = Mixture(means, np.tile(np.linalg.cholesky(whole), (count, 1, 1)), np.ones(count))
    for _ in range(_EM_STEPS):
        heights = np.log(mixture.weights) - np.linalg.slogdet(mixture.roots)[1]
        owned = special.softmax(heights[:, None] - mixture.squared_distances(points) / 2, axis=0)
        owned = (owned + 1e-9) * votes
        totals = owned.sum(axis=1)
        means = owned @ points / totals[:, None]
        centred = points - means[:, None]
        scatter = (centred * owned[:, :, None]).mT @ centred + size * whole
        roots = np.linalg.cholesky(scatter / (totals + size)[:, None, None])
        mixture = Mixture(means, roots, totals / totals.sum())
    return mixture


def _backed(fitted: Mixture, bent: Bools) -> Mixture:
    """A fit thins out where draws were few, so add a broad component and an arm on each axis."""
    whole, centre = fitted.covariance, fitted.weights @ fitted.means
    arms = [whole + np.diag(_ARM**2 * axis) for axis in np.eye(len(bent))[bent]]
    covariances = np.array([_BROAD**2 * whole, *arms])
    shares = np.r_[1, np.full(len(arms), 1 / max(len(arms), 1))]
    wide = Mixture(np.tile(centre, (len(shares), 1)), np.linalg.cholesky(covariances), shares)
    return blend([fitted, wide], [1, _BACKING])
