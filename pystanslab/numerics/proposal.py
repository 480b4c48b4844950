"""The interface of a proposal distribution, and mixtures of several proposals."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, Ints, log_sum_exp

CHOICES = 2  # uniform numbers that a draw spends on choosing a component, and its width
_LEAST_SHARE = 0.1  # no part is dropped, since it may cover a region that the others miss


class Proposal(Protocol):
    @property
    def dimension(self) -> int: ...

    def at(self, uniforms: Floats) -> Floats:
        """Transform each row of `dimension + CHOICES` uniform numbers into a draw."""

    def log_density(self, points: Floats) -> Floats: ...

    def refit(self, points: Floats, weights: Floats) -> "Proposal":
        """A proposal of the same kind that is closer to these weighted points."""


def choose(uniforms: Floats, shares: Floats) -> tuple[Ints, Floats]:
    """Which share each number falls in, and its place within that share, which is uniform too."""
    edges = np.r_[0, np.cumsum(shares)]
    chosen = np.searchsorted(edges[1:-1], uniforms)
    return chosen, ((uniforms - edges[chosen]) / shares[chosen]).clip(1e-15, 1 - 1e-15)


def draw(proposal: Proposal, count: int, rng: np.random.Generator) -> Floats:
    return proposal.at(rng.random((count, proposal.dimension + CHOICES)))


@dataclass(frozen=True)
class Blend:
    parts: tuple[Proposal, ...]
    shares: Floats

    @property
    def dimension(self) -> int:
        return self.parts[0].dimension

    def at(self, uniforms: Floats) -> Floats:
        points, recycled = np.empty((len(uniforms), self.dimension)), uniforms.copy()
        source, recycled[:, 0] = choose(uniforms[:, 0], self.shares)
        for index, part in enumerate(self.parts):
            points[source == index] = part.at(recycled[source == index])
        return points

    def log_density(self, points: Floats) -> Floats:
        return log_sum_exp((self._by_part(points) + np.log(self.shares)).T)

    def _by_part(self, points: Floats) -> Floats:
        return np.column_stack([part.log_density(points) for part in self.parts])

    def fair_shares(self, points: Floats, weights: Floats) -> Floats:
        """The mixing proportions that fit these weighted points best, by EM."""
        densities, shares = self._by_part(points), self.shares
        for _ in range(10):
            shares = weights @ special.softmax(densities + np.log(shares), axis=1)
            shares = np.maximum(shares, _LEAST_SHARE) / np.maximum(shares, _LEAST_SHARE).sum()
        return shares

    def refit(self, points: Floats, weights: Floats) -> "Blend":
        parts = tuple(part.refit(points, weights) for part in self.parts)
        return Blend(parts, self.fair_shares(points, weights))
