"""What both engines provide."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Program
from pystanslab.errors import EngineError
from pystanslab.runtime.progress import Progress
from pystanslab.runtime.signals import heeding_signals

# ArviZ's names for Stan's sampler columns.
SAMPLER_COLUMNS = {
    "lp": "lp__",
    "acceptance_rate": "accept_stat__",
    "step_size": "stepsize__",
    "tree_depth": "treedepth__",
    "n_steps": "n_leapfrog__",
    "diverging": "divergent__",
    "energy": "energy__",
}


@dataclass(frozen=True)
class NutsState:
    """Where the chains stand. Without a step size they have yet to warm up."""

    points: Floats  # chain, parameter
    inverse_metrics: list[Floats]  # matrices, or their diagonals
    target_acceptance: float
    step_size: float | None = None

    @property
    def metric(self) -> str:
        return "dense_e" if self.inverse_metrics[0].ndim == 2 else "diag_e"


@dataclass(frozen=True)
class NutsRun:
    points: Floats  # chain, draw, parameter
    stats: dict[str, Floats]  # chain, draw
    inverse_metrics: list[Floats]

    def state_after(self, before: NutsState) -> NutsState:
        step_size = float(self.stats["step_size"][:, -1].mean())
        return NutsState(
            self.points[:, -1], self.inverse_metrics, before.target_acceptance, step_size
        )


Nuts = Callable[[NutsState, int, int], NutsRun]  # state, draws a chain, seed
# From a start to where Stan's L-BFGS stops. Its claim to have converged cannot be trusted.
Optimiser = Callable[[Floats], Floats]


class Engine(Protocol):
    name: str

    def nuts(self, program: Program, progress: Progress) -> Nuts: ...

    def optimiser(self, program: Program, progress: Progress) -> Optimiser | None: ...


def raise_if_out_of_memory(error: RuntimeError) -> None:
    """Stan reports it as it does a bad point, which would count as a density of zero."""
    if "bad_alloc" in str(error) or "bad allocation" in str(error):
        raise MemoryError(str(error)) from error


@contextmanager
def stan_errors(summary: str) -> Iterator[None]:
    with heeding_signals():
        try:
            yield
        except RuntimeError as error:
            raise_if_out_of_memory(error)
            raise EngineError(f"{summary}: {error}") from error


def stan_seed(rng: np.random.Generator) -> int:
    """Stan's seeds wrap at 2³², so the user's seed is never passed on as it is."""
    return int(rng.integers(1, 2**31))
