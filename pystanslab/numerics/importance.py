"""Draws from a proposal with their importance ratios, and the chains that can be made of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats, Ints, log_sum_exp
from pystanslab.numerics.proposal import Proposal, draw

LogDensities = Callable[[Floats], Floats]

GOOD_EFFICIENCY = 0.7
_REFITS = 3


def normalised(log_ratios: Floats) -> Floats:
    logs = np.maximum(log_ratios, -1e300)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def efficiency_of(log_ratios: Floats) -> float:
    """The effective sample size of the weights, divided by the number of draws."""
    return float(1 / (len(log_ratios) * np.sum(normalised(log_ratios) ** 2)))


@dataclass(frozen=True)
class Weighted:
    """Draws from a proposal, with their importance ratios."""

    points: Floats
    log_densities: Floats  # of the unnormalised posterior
    log_ratios: Floats  # of the unnormalised posterior to the proposal

    @property
    def weights(self) -> Floats:
        return normalised(self.log_ratios)

    @property
    def efficiency(self) -> float:
        return efficiency_of(self.log_ratios)

    @property
    def log_mean_ratio(self) -> float:
        """The importance sampling estimate of the log marginal likelihood."""
        return float(log_sum_exp(np.maximum(self.log_ratios, -1e300)) - np.log(len(self.points)))

    def __add__(self, other: "Weighted") -> "Weighted":
        return Weighted(
            np.concatenate([self.points, other.points]),
            np.concatenate([self.log_densities, other.log_densities]),
            np.concatenate([self.log_ratios, other.log_ratios]),
        )

    def __getitem__(self, chosen: Ints) -> "Weighted":
        return Weighted(self.points[chosen], self.log_densities[chosen], self.log_ratios[chosen])

    def resample(self, count: int, rng: np.random.Generator) -> "Weighted":
        return self[rng.choice(len(self.points), count, p=self.weights)]


def weigh(target: LogDensities, proposal: Proposal, points: Floats) -> Weighted:
    log_densities = target(points)
    return Weighted(points, log_densities, log_densities - proposal.log_density(points))


def tune(
    target: LogDensities,
    proposal: Proposal,
    rng: np.random.Generator,
    *,
    enough: float = GOOD_EFFICIENCY,
) -> tuple[Proposal, Weighted]:
    """Refit the proposal until its efficiency is `enough`, at most a few times.

    Returns the most efficient version, and its pilot draws.
    """
    count, tried = 100 + 15 * proposal.dimension, []
    while True:
        pilot = weigh(target, proposal, draw(proposal, count, rng))
        tried.append((proposal, pilot))
        if pilot.efficiency >= enough or len(tried) > _REFITS:
            return max(tried, key=lambda pair: pair[1].efficiency)
        proposal = proposal.refit(pilot.points, pilot.weights)
        count = 600 + 30 * proposal.dimension


def independence_chains(
    current: Weighted, candidates: Weighted, rng: np.random.Generator
) -> tuple[Weighted, Floats]:
    """Run an independence Metropolis-Hastings chain from each point of `current`.

    The candidates are shared equally among the chains. Returns the states, chain after chain, and
    whether each candidate was accepted.
    """
    chains, pool = len(current.points), current + candidates
    ratios = pool.log_ratios.tolist()
    log_uniforms = (-rng.standard_exponential(len(ratios))).tolist()
    offered = np.arange(chains, len(ratios)).reshape(chains, -1)
    visited = []
    for state, offers in enumerate(offered.tolist()):
        for offer in offers:
            if ratios[offer] - ratios[state] > log_uniforms[offer]:
                state = offer
            visited.append(state)
    states = np.array(visited)
    return pool[states], (states.reshape(offered.shape) == offered).astype(float)
