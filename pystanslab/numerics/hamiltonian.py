"""Hamiltonian moves and annealed importance sampling, for a standard normal times a weight."""

import math
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.numerics.newton import Spot, ValueAndGradient

_PATH = math.pi / 2  # takes a standard normal to an independent draw
_ACCEPTANCE, _MOST_STEPS = 0.8, 30


@dataclass
class Hamiltonian:
    """The normal's part of the motion is solved exactly (Shahbaba, Lan, Johnson and Neal 2014), so
    under a weight that is nearly even one step makes an independent draw, in any dimension."""

    rng: np.random.Generator
    step: float = _PATH

    def move(self, log_weight: ValueAndGradient, spot: Spot, power: float = 1.0) -> Spot:
        """Leaves the normal times the weight to this power as it is."""
        return self._trajectory(log_weight, spot, power)[0]

    def warm_up(self, log_weight: ValueAndGradient, spot: Spot, moves: int) -> list[Spot]:
        """Tunes the step, and gives the spots visited."""
        visited = []
        for count in range(moves):
            spot, chance = self._trajectory(log_weight, spot, 1.0)
            gain = (chance - _ACCEPTANCE) * 2 / math.sqrt(count + 4)
            self.step = min(max(self.step * math.exp(gain), _PATH / _MOST_STEPS), _PATH)
            visited.append(spot)
        return visited

    def anneal(self, log_weight: ValueAndGradient, start: Floats, stages: int) -> float:
        """From a standard normal draw, the log of an unbiased estimate of the mean weight (Neal
        2001). With one stage it is plain importance sampling."""
        spot = Spot(start, *log_weight(start))
        # The weight varies most under the normal itself, so the first stages are the shortest.
        powers = np.linspace(0, 1, stages + 1) ** 2
        total = powers[1] * spot.value
        for power, rise in zip(powers[1:-1], np.diff(powers)[1:], strict=True):
            spot = self.move(log_weight, spot, power)
            total += rise * spot.value
        return float(total)

    def _trajectory(
        self, log_weight: ValueAndGradient, spot: Spot, power: float
    ) -> tuple[Spot, float]:
        """Where it ends, and its chance of having been accepted."""
        steps = round(_PATH / self.step)
        step = _PATH / steps * self.rng.uniform(0.7, 1.1)
        momentum, moved = self.rng.standard_normal(len(spot.point)), spot
        energy = (momentum @ momentum + spot.point @ spot.point) / 2 - power * spot.value
        for _ in range(steps):
            momentum = momentum + step / 2 * power * moved.gradient
            point = math.cos(step) * moved.point + math.sin(step) * momentum
            momentum = math.cos(step) * momentum - math.sin(step) * moved.point
            moved = Spot(point, *log_weight(point))
            if not math.isfinite(moved.value) or np.abs(moved.gradient).max() > 1e100:
                return spot, 0.0
            momentum = momentum + step / 2 * power * moved.gradient
        energy -= (momentum @ momentum + moved.point @ moved.point) / 2 - power * moved.value
        chance = math.exp(min(float(energy), 0))
        return moved if self.rng.random() < chance else spot, chance


def fit_normal(spots: list[Spot]) -> tuple[Floats, Floats]:
    """Means and SDs from the draws and their gradients, which any two give exactly for a normal."""
    points = np.array([spot.point for spot in spots])
    slopes = np.array([spot.gradient for spot in spots]) - points
    # The constant keeps a chain that has hardly moved from changing anything.
    variances = np.sqrt((points.var(axis=0) + 0.05) / (slopes.var(axis=0) + 0.05))
    return points.mean(axis=0) + variances * slopes.mean(axis=0), np.sqrt(variances)
