"""Two sources of posterior draws, each of which can be asked for more."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.engine import Nuts, NutsRun, NutsState, stan_seed
from pystanslab.numerics.importance import GOOD_EFFICIENCY, Weighted, independence_chains, weigh
from pystanslab.numerics.proposal import Blend, Proposal, draw
from pystanslab.runtime.progress import Progress
from pystanslab.targets.marginal import Marginal

# NUTS runs in pieces, so that progress can be shown. The draws in a piece, times the terms in one
# evaluation, come to about this many.
_TERMS_IN_A_PIECE = 3_000_000
_GRADIENT_COST = 2


class Sampler(ABC):
    name: str

    def __init__(self, density: Marginal, proposal: Proposal, chains: int, keep_noise: int) -> None:
        self.density, self.proposal, self.keep_noise = density, proposal, keep_noise
        self.points = np.empty((chains, 0, density.dimension))
        self.log_ratios = np.empty((chains, 0))  # of the posterior to the proposal
        self.stats: dict[str, Floats] = {}
        self.offered = np.empty(0)  # log ratios of all candidates, accepted or not
        # The standardised effects of the first draws, if their points do not determine them.
        self.noise: Floats | None = None

    @abstractmethod
    def extend(self, draws: int, rng: np.random.Generator) -> None:
        """Add this many draws to each chain."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """The cost of a posterior draw to the bridge, in units of one proposal draw."""

    def _record(self, states: Weighted, stats: dict[str, Floats]) -> None:
        chains, _, dimension = self.points.shape
        self.points = np.hstack([self.points, states.points.reshape(chains, -1, dimension)])
        self.log_ratios = np.hstack([self.log_ratios, states.log_ratios.reshape(chains, -1)])
        for name, values in stats.items():
            self.stats[name] = np.hstack([self.stats.get(name, values[:, :0]), values])


class IndependenceSampler(Sampler):
    """Metropolis-Hastings with the proposal: one value and no gradient for each draw."""

    name = "independence"

    def __init__(
        self, density: Marginal, proposal: Proposal, starts: Weighted, keep_noise: int
    ) -> None:
        super().__init__(density, proposal, len(starts.points), keep_noise)
        self._current = starts

    @property
    def cost(self) -> float:
        # The chains are made of proposal draws, so adding proposal draws directly is always better.
        return 1000

    def extend(self, draws: int, rng: np.random.Generator) -> None:
        chains = len(self.points)
        offers = weigh(self.density.values, self.proposal, draw(self.proposal, chains * draws, rng))
        states, moved = independence_chains(self._current, offers, rng)
        self._current = states[np.arange(1, chains + 1) * draws - 1]
        self.offered = np.concatenate([self.offered, offers.log_ratios])
        stats = {"lp": states.log_densities.reshape(chains, draws), "acceptance_rate": moved}
        self._record(states, stats)


class NutsSampler(Sampler):
    name = "nuts"

    def __init__(
        self,
        density: Marginal,
        proposal: Proposal,
        nuts: Nuts,
        state: NutsState,
        cost: int,
        keep_noise: int,
        progress: Progress,
    ) -> None:
        super().__init__(density, proposal, len(state.points), keep_noise)
        self._nuts, self._state, self._progress = nuts, state, progress
        self._piece = max(_TERMS_IN_A_PIECE // (cost + 1000), 20)

    @property
    def cost(self) -> float:
        return 1 + _GRADIENT_COST * float(self.stats["n_steps"].mean())

    def adapt_proposal(self, efficiency: float, rng: np.random.Generator) -> None:
        """Refit a poor proposal to NUTS draws, then discard them: reuse would bias the bridge."""
        if efficiency < GOOD_EFFICIENCY:
            size = self.density.dimension
            runs = self._advance(100 + 10 * size, rng)
            points = np.concatenate([run.points[:, :, :size].reshape(-1, size) for run in runs])
            refitted = self.proposal.refit(points, np.full(len(points), 1 / len(points)))
            self.proposal = Blend((refitted, self.proposal), np.array([0.7, 0.3]))

    def extend(self, draws: int, rng: np.random.Generator) -> None:
        size = self.density.dimension
        for run in self._advance(draws, rng):
            whole = np.concatenate(run.points)
            points, values = whole[:, :size], self.density.values_given_noise(whole)
            self._record(
                Weighted(points, values, values - self.proposal.log_density(points)), run.stats
            )
            if self.density.noise_size:
                kept = run.points[:, :0, size:] if self.noise is None else self.noise
                self.noise = np.hstack(
                    [kept, run.points[:, : self.keep_noise - kept.shape[1], size:]]
                )

    def _advance(self, draws: int, rng: np.random.Generator) -> Iterator[NutsRun]:
        for done in range(0, draws, self._piece):
            run = self._nuts(self._state, min(self._piece, draws - done), stan_seed(rng))
            self._state = run.state_after(self._state)
            self._progress.tick(run.stats["lp"].size)
            yield run
