"""Hamiltonian moves and annealed importance sampling, for a standard normal times a weight."""

import math
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.numerics.newton import Spot, ValueAndGradient

_PATH = math.pi / 2  # a trajectory of this length gives an independent standard normal draw
_ACCEPTANCE, _MOST_STEPS = 0.8, 30


@dataclass
class Hamiltonian:
    """Split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal 2014).

    The motion under the normal is solved exactly. So if the weight is nearly constant, one step
    gives an independent draw, in any dimension.
    """

    rng: np.random.Generator
    step: float = _PATH

    def move(self, log_weight: ValueAndGradient, spot: Spot, power: float = 1.0) -> Spot:
        """One transition that leaves invariant the normal times the weight to this power."""
        return self.transition(log_weight, spot, power)[0]

    def warm_up(self, log_weight: ValueAndGradient, spot: Spot, moves: int) -> list[Spot]:
        """Tune the step size, and return the states visited."""
        visited = []
        for count in range(moves):
            spot, chance = self.transition(log_weight, spot, 1.0)
            self.adapt(chance, count)
            visited.append(spot)
        return visited

    def adapt(self, chance: float, count: int) -> None:
        """Move the step size towards the target acceptance, by less as `count` grows."""
        gain = (chance - _ACCEPTANCE) * 2 / math.sqrt(count + 4)
        self.step = min(max(self.step * math.exp(gain), _PATH / _MOST_STEPS), _PATH)

    def anneal(self, log_weight: ValueAndGradient, start: Floats, stages: int) -> float:
        """The log of an unbiased estimate of the mean weight, by annealing (Neal 2001).

        `start` is a standard normal draw. With one stage this is plain importance sampling.
        """
        spot = Spot(start, *log_weight(start))
        # The weight varies most under the normal itself, so the first stages are the shortest.
        powers = np.linspace(0, 1, stages + 1) ** 2
        total = powers[1] * spot.value
        for power, rise in zip(powers[1:-1], np.diff(powers)[1:], strict=True):
            spot = self.move(log_weight, spot, power)
            total += rise * spot.value
        return float(total)

    def transition(
        self, log_weight: ValueAndGradient, spot: Spot, power: float
    ) -> tuple[Spot, float]:
        """The next state, and the acceptance probability of the move that was proposed."""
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
    """Estimate means and SDs from draws and their gradients. Two draws suffice for a normal."""
    points = np.array([spot.point for spot in spots])
    slopes = np.array([spot.gradient for spot in spots]) - points
    # The constant keeps a chain that has hardly moved from changing anything.
    variances = np.sqrt((points.var(axis=0) + 0.05) / (slopes.var(axis=0) + 0.05))
    return points.mean(axis=0) + variances * slopes.mean(axis=0), np.sqrt(variances)
