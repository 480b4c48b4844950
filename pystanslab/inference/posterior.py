"""One submodel's posterior draws and marginal likelihood."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.engines.engine import Engine, NutsState
from pystanslab.evidence.bridge import Bridge, bridge
from pystanslab.evidence.importance import weigh
from pystanslab.evidence.odds import Estimate
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.diagnostics import MIN_ESS, Diagnostics, diagnose
from pystanslab.inference.explore import Exploration, explore_ladder, not_finite
from pystanslab.inference.marginal import Marginal
from pystanslab.inference.samplers import IndependenceSampler, NutsSampler, Sampler
from pystanslab.inference.settings import Settings
from pystanslab.inference.targets import Target
from pystanslab.progress import Progress

# Above this many terms an evaluation, NUTS takes longer than the independence sampler by enough
# to notice. It is a count and not a timing, so that one seed gives one result.
CHEAP_COST = 300
_TARGET_ACCEPTANCES = (0.9, 0.99)
_HOPELESS_DIVERGENCES = 0.02  # past this share, smaller steps only take longer to fail
_HOPELESS_EFFICIENCY = 0.03  # of the proposal, for the independence sampler
_PATIENCE = 16  # how far to multiply the first draws for a sampler that keeps failing a check


@dataclass(frozen=True)
class Posterior:
    target: Target
    rung: int
    points: Floats  # chain, draw, unconstrained parameter
    stats: dict[str, Floats]
    evidence: Estimate
    diagnostics: Diagnostics
    noise: Floats | None = None  # in the group effects of the first draws, if NUTS sampled it

    @property
    def whole_draws(self) -> int:
        """How many of each chain's draws have all that their group effects need."""
        return (self.points if self.noise is None else self.noise).shape[1]


@dataclass(frozen=True)
class Job:
    ladder: Ladder
    settings: Settings
    engine: Engine
    rng: np.random.Generator
    progress: Progress
    wanted_error: float  # of the log marginal likelihood


def sample_posterior(job: Job, explored: Exploration | None) -> Posterior:
    target, tolerance, rung = job.ladder.target, job.settings.integration_tolerance, 0
    job.progress.stage(str(target.submodel))
    while True:
        posterior = _sampled(job, explored) if explored else _evaluated(job, rung)
        draws = np.concatenate(posterior.points)
        # The rung was chosen on pilot draws; the real ones reach further, so leave some slack.
        rung = job.ladder.sufficient_rung(posterior.rung, draws, 2 * tolerance)
        if rung == posterior.rung:
            break
        explored = explored and explore_ladder(job.ladder, rung, tolerance, job.rng)
    error = job.ladder.error(rung, draws)
    return replace(
        posterior,
        evidence=replace(posterior.evidence, error=math.hypot(posterior.evidence.error, error)),
        diagnostics=replace(
            posterior.diagnostics,
            integration=target.likelihood.describe(rung),
            integration_error=error,
        ),
    )


def _evaluated(job: Job, rung: int) -> Posterior:
    """With no parameters, the density is the marginal likelihood."""
    value = job.ladder.density(rung).value(np.empty(0))
    if not math.isfinite(value):
        raise not_finite(job.ladder.target)
    points = np.empty((job.settings.chains, job.settings.draws, 0))
    return Posterior(job.ladder.target, rung, points, {}, Estimate(value, 0.0), Diagnostics())


def _sampled(job: Job, explored: Exploration) -> Posterior:
    """From the first sampler that passes every check, or else the one that fails fewest."""
    too_few_for_any = job.settings.chains * job.settings.max_draws < MIN_ESS
    attempts = []
    for sampler in _samplers(job, explored):
        attempts.append(_draw_enough(job, explored.rung, sampler))
        if too_few_for_any or not attempts[-1].diagnostics.problems:
            break
    best = min(attempts, key=lambda each: (len(each.diagnostics.problems), each.evidence.error))
    return replace(best, diagnostics=replace(best.diagnostics, modes_listed=explored.modes_listed))


def _samplers(job: Job, explored: Exploration) -> Iterator[Sampler]:
    rung, proposal, pilot = explored.rung, explored.proposal, explored.pilot
    target, settings = job.ladder.target, job.settings
    density, cost = job.ladder.marginal(rung), target.likelihood.cost(rung)
    gentle, cautious = _TARGET_ACCEPTANCES
    hopeless = pilot.efficiency < _HOPELESS_EFFICIENCY
    plan: list[float | None]  # None is the independence sampler
    if settings.sampler == "independence":
        plan = [None]
    elif settings.needs_nuts or (hopeless and not explored.is_awkward):
        plan = [gentle, cautious]
    elif cost > CHEAP_COST or explored.is_awkward:
        plan = [None, gentle, cautious]
    else:
        plan = [gentle, None, cautious]
    while plan:
        acceptance = plan.pop(0)
        starts = pilot.resample(settings.chains, job.rng)
        if acceptance is None:
            yield IndependenceSampler(density, proposal, starts)
            continue
        nuts = job.engine.nuts(target.program(rung), job.progress)
        job.progress.stage(f"{target.submodel}: NUTS")
        state = _first_state(density, explored.covariance, starts.points, acceptance, job.rng)
        sampler = NutsSampler(density, proposal, nuts, state, cost, job.progress)
        sampler.adapt_proposal(pilot.efficiency, job.rng)
        yield sampler
        if sampler.stats["diverging"].mean() > _HOPELESS_DIVERGENCES:
            plan = [step for step in plan if step != cautious]


def _first_state(
    density: Marginal,
    metric: Floats,
    points: Floats,
    acceptance: float,
    rng: np.random.Generator,
) -> NutsState:
    if size := density.noise_size:
        metric = np.r_[np.diag(metric), np.ones(size)]
        points = np.hstack([points, rng.standard_normal((len(points), size))])
        density.density.check_gradient(points[0])
    return NutsState(points, [metric] * len(points), acceptance)


def _draw_enough(job: Job, rung: int, sampler: Sampler) -> Posterior:
    """Draw until the checks pass and the error is on target, or more draws are of no use."""
    settings, proposal, target = job.settings, sampler.proposal, job.ladder.target
    proposed = None
    # Each counts draws for one chain: those of the posterior, and those of the proposal.
    made, wanted = np.zeros(2, dtype=int), np.array([settings.draws, settings.draws // 2])
    while (more := wanted - made).any():
        if more[0]:
            sampler.extend(int(more[0]), job.rng)
        if more[1]:
            points = proposal.draw(settings.chains * int(more[1]), job.rng)
            fresh = weigh(sampler.density.values, proposal, points)
            proposed = fresh if proposed is None else proposed + fresh
        assert proposed is not None
        bridged = bridge(sampler.log_ratios, proposed.log_ratios)
        diagnostics = diagnose(sampler, proposed, bridged, target.log_axes)
        made = wanted
        growth = _growth(diagnostics, bridged, made, sampler.cost, job)
        wanted = np.minimum(np.ceil(made * growth).astype(int), settings.max_draws)
    return Posterior(
        target, rung, sampler.points, sampler.stats, bridged.estimate, diagnostics, sampler.noise
    )


def _growth(
    diagnostics: Diagnostics, bridged: Bridge, made: Ints, cost: float, job: Job
) -> Floats | float:
    """How to multiply each kind of draw; a posterior draw costs `cost` proposal draws."""
    if diagnostics.faults:
        return 1
    if diagnostics.shortfalls:
        patient = made[0] < _PATIENCE * max(job.settings.draws, 500)
        return np.array([2.0, 2.0 if made[1] < made[0] else 1.0]) if patient else 1
    # A little under the target, to leave room for the error of integration.
    excess = bridged.estimate.error / (0.95 * job.wanted_error)
    if excess <= 1:
        return 1
    # The bridge leans on whichever kind grows, so only the one that helps most for its cost does.
    gains = np.array([bridged.chains_share / cost, 1 - bridged.chains_share]) / made
    gains[made >= job.settings.max_draws] = -1
    return np.where(gains == gains.max(), np.clip(1.1 * excess**2, 1.25, 4), 1)
