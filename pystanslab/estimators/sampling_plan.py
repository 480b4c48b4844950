"""Which samplers to try on a density, and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.codegen.fragments import Program
from pystanslab.engines.engine import Engine, NutsState
from pystanslab.estimators.samplers import IndependenceSampler, NutsSampler, Sampler
from pystanslab.estimators.settings import Settings
from pystanslab.numerics.importance import Weighted
from pystanslab.numerics.proposal import Proposal
from pystanslab.runtime.progress import Progress
from pystanslab.targets.marginal import Marginal

# Above this many terms in an evaluation, NUTS is noticeably slower than the independence sampler.
# It is a count and not a timing, so that one seed gives one result.
CHEAP_COST = 300
_USUAL_ACCEPTANCE, _HIGH_ACCEPTANCE = 0.9, 0.99  # NUTS's target acceptance
_HOPELESS_DIVERGENCES = 0.02  # past this share, smaller steps only take longer to fail
_HOPELESS_EFFICIENCY = 0.03  # below this, the independence sampler would rarely move


@dataclass(frozen=True)
class SamplingProblem:
    """A density, and what is known of it before sampling."""

    name: str
    density: Marginal
    program: Callable[[], Program]
    cost: int
    proposal: Proposal
    covariance: Floats
    pilot: Weighted
    is_awkward: bool  # it has separate modes or a long tail, which NUTS handles badly


def samplers_to_try(
    problem: SamplingProblem,
    settings: Settings,
    engine: Engine,
    rng: np.random.Generator,
    progress: Progress,
) -> Iterator[Sampler]:
    plan = _plan(problem, settings)
    while plan:
        acceptance, starts = plan.pop(0), problem.pilot.resample(settings.chains, rng)
        if acceptance is None:
            yield IndependenceSampler(problem.density, problem.proposal, starts, settings.draws)
            continue
        nuts = engine.nuts(problem.program(), progress)
        progress.stage(f"{problem.name}: NUTS")
        state = _first_state(problem, starts.points, acceptance, rng)
        sampler = NutsSampler(
            problem.density, problem.proposal, nuts, state, problem.cost, settings.draws, progress
        )
        yield sampler
        if sampler.stats["diverging"].mean() > _HOPELESS_DIVERGENCES:
            plan = [step for step in plan if step != _HIGH_ACCEPTANCE]


def _plan(problem: SamplingProblem, settings: Settings) -> list[float | None]:
    """The samplers in order: a number is a target acceptance for NUTS, None is independence."""
    if settings.sampler == "independence":
        return [None]
    hopeless = problem.pilot.efficiency < _HOPELESS_EFFICIENCY and not problem.is_awkward
    if settings.needs_nuts or hopeless:
        return [_USUAL_ACCEPTANCE, _HIGH_ACCEPTANCE]
    if problem.cost > CHEAP_COST or problem.is_awkward:
        return [None, _USUAL_ACCEPTANCE, _HIGH_ACCEPTANCE]
    return [_USUAL_ACCEPTANCE, None, _HIGH_ACCEPTANCE]


def _first_state(
    problem: SamplingProblem, points: Floats, acceptance: float, rng: np.random.Generator
) -> NutsState:
    metric = problem.covariance
    if size := problem.density.noise_size:
        metric = np.r_[np.diag(metric), np.ones(size)]
        points = np.hstack([points, rng.standard_normal((len(points), size))])
        problem.density.density.check_gradient(points[0])
    return NutsState(points, [metric] * len(points), acceptance)
