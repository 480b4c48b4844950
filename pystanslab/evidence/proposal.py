"""What the bridge needs of a proposal distribution, and blends of several."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from pystanslab.arrays import Floats

_LEAST_SHARE = 0.1  # each part guards against the others' blind spots


class Proposal(Protocol):
    @property
    def dimension(self) -> int: ...

    def draw(self, count: int, rng: np.random.Generator) -> Floats: ...

    def log_density(self, points: Floats) -> Floats: ...

    def refit(self, points: Floats, weights: Floats) -> "Proposal":
        """One of the same kind, nearer to these weighted points."""


@dataclass(frozen=True)
class Blend:
    parts: tuple[Proposal, ...]
    shares: Floats

    @property
    def dimension(self) -> int:
        return self.parts[0].dimension

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        points = np.empty((count, self.dimension))
        source = rng.choice(len(self.parts), count, p=self.shares)
        for index, part in enumerate(self.parts):
            points[source == index] = part.draw(int(np.sum(source == index)), rng)
        return points

    def log_density(self, points: Floats) -> Floats:
        return special.logsumexp(self._by_part(points) + np.log(self.shares), axis=1)

    def _by_part(self, points: Floats) -> Floats:
        return np.column_stack([part.log_density(points) for part in self.parts])

    def refit(self, points: Floats, weights: Floats) -> "Blend":
        densities, shares = self._by_part(points), self.shares
        for _ in range(10):
            shares = weights @ special.softmax(densities + np.log(shares), axis=1)
            shares = np.maximum(shares, _LEAST_SHARE) / np.maximum(shares, _LEAST_SHARE).sum()
        return Blend(tuple(part.refit(points, weights) for part in self.parts), shares)
