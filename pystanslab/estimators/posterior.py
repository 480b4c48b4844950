"""One submodel's posterior draws and marginal likelihood."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.engines.engine import Engine
from pystanslab.estimators.diagnostics import Diagnostics, diagnose
from pystanslab.estimators.explore import Approximation, Exploration, explore_densities, not_finite
from pystanslab.estimators.findings import Draws
from pystanslab.estimators.importance import sample_importance
from pystanslab.estimators.samplers import NutsSampler, Sampler
from pystanslab.estimators.sampling_plan import SamplingProblem, samplers_to_try
from pystanslab.estimators.settings import Settings
from pystanslab.numerics.bridge import Bridge, bridge
from pystanslab.numerics.importance import weigh
from pystanslab.numerics.odds import Estimate
from pystanslab.numerics.proposal import draw
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import Submodel
from pystanslab.targets.accuracy import Densities
from pystanslab.targets.target import Target


@dataclass(frozen=True)
class Deferred:
    """What is needed to run the chains later, if posterior draws are asked for."""

    target: Target
    refinement: int
    approximation: Approximation
    seed: int
    points: Floats  # a rough sample of the posterior, as one chain


@dataclass(frozen=True)
class Posterior:
    draws: Draws | Deferred
    evidence: Estimate
    diagnostics: Diagnostics

    @property
    def submodel(self) -> Submodel:
        return self.draws.target.submodel


@dataclass(frozen=True)
class Job:
    densities: Densities
    settings: Settings
    engine: Engine
    rng: np.random.Generator
    progress: Progress
    wanted_error: float  # of the log marginal likelihood


def sample_posterior(job: Job, explored: Exploration | None) -> Posterior:
    target, tolerance, refinement = job.densities.target, job.settings.integration_tolerance, 0
    job.progress.stage(str(target.submodel))
    while True:
        posterior = _explored(job, explored) if explored else _evaluated(job, refinement)
        draws = np.concatenate(posterior.draws.points)
        # The rule was chosen on pilot draws. The final draws reach further, so allow twice the
        # error.
        refinement = job.densities.sufficient_refinement(
            posterior.draws.refinement, draws, 2 * tolerance
        )
        if refinement == posterior.draws.refinement:
            break
        explored = explored and explore_densities(job.densities, refinement, tolerance, job.rng)
    error = job.densities.error(refinement, draws)
    return replace(
        posterior,
        evidence=replace(posterior.evidence, error=math.hypot(posterior.evidence.error, error)),
        diagnostics=replace(
            posterior.diagnostics,
            integration=target.integrator.describe(refinement),
            integration_error=error,
        ),
    )


def _evaluated(job: Job, refinement: int) -> Posterior:
    """With no parameters, the density is the marginal likelihood."""
    value = job.densities.density(refinement).value(np.empty(0))
    if not math.isfinite(value):
        raise not_finite(job.densities.target)
    points = np.empty((job.settings.chains, job.settings.draws, 0))
    return Posterior(
        Draws(job.densities.target, refinement, points, {}, None),
        Estimate(value, 0.0),
        Diagnostics(),
    )


def run_deferred(
    posterior: Posterior, settings: Settings, engine: Engine, progress: Progress
) -> Draws:
    """The chains also give a second estimate of the evidence, which must agree with the first."""
    deferred = posterior.draws
    assert isinstance(deferred, Deferred)
    rng, densities = np.random.default_rng(deferred.seed), Densities(deferred.target, progress)
    fresh = _sampled(
        Job(densities, settings, engine, rng, progress, math.inf), deferred.approximation
    )
    assert isinstance(fresh.draws, Draws)
    problems, gap = fresh.diagnostics.problems, abs(fresh.evidence.value - posterior.evidence.value)
    if gap > 0.01 + 5 * math.hypot(fresh.evidence.error, posterior.evidence.error):
        problems.append(
            f"Its chains put the log marginal likelihood {gap:.2g} from the one reported. Run "
            "the test again with sampler='nuts'."
        )
    return replace(fresh.draws, problems=tuple(problems))


def _explored(job: Job, explored: Exploration) -> Posterior:
    weighed = job.settings.can_defer_chains and _without_chains(job, explored)
    best = weighed or _sampled(job, explored)
    checks = replace(
        best.diagnostics, modes_listed=explored.modes_listed, rival_effects=explored.rival_effects
    )
    return replace(best, diagnostics=checks)


def _without_chains(job: Job, explored: Exploration) -> Posterior | None:
    budget = job.settings.chains * job.settings.max_draws
    density, rng = job.densities.marginal(explored.refinement), job.rng
    found = sample_importance(density, explored, job.wanted_error, budget, rng)
    if found is None:
        return None
    drawn, evidence, diagnostics = found
    seed, points = int(rng.integers(2**62)), drawn.resample(1000, rng).points[None]
    deferred = Deferred(
        job.densities.target, explored.refinement, explored.approximation, seed, points
    )
    return Posterior(deferred, evidence, diagnostics)


def _sampled(job: Job, explored: Approximation) -> Posterior:
    """The result of the first sampler that passes every check, or else that fails fewest."""
    target, refinement, attempts = job.densities.target, explored.refinement, []
    problem = SamplingProblem(
        str(target.submodel),
        job.densities.marginal(refinement),
        lambda: target.program(refinement),
        target.integrator.cost(refinement),
        explored.proposal,
        explored.covariance,
        explored.pilot,
        explored.is_awkward,
    )
    for sampler in samplers_to_try(problem, job.settings, job.engine, job.rng, job.progress):
        if isinstance(sampler, NutsSampler):
            sampler.adapt_proposal(explored.pilot.efficiency, job.rng)
        attempts.append(_draw_enough(job, refinement, sampler))
        if job.settings.is_too_short or not attempts[-1].diagnostics.problems:
            break
    return min(attempts, key=lambda each: (len(each.diagnostics.problems), each.evidence.error))


def _draw_enough(job: Job, refinement: int, sampler: Sampler) -> Posterior:
    """Draw until the checks pass and the error is on target, or more draws are of no use."""
    settings, proposal, target = job.settings, sampler.proposal, job.densities.target
    proposed = None
    # Each array holds two counts for one chain: posterior draws, and proposal draws.
    made, wanted = np.zeros(2, dtype=int), np.array([settings.draws, settings.draws // 2])
    while (more := wanted - made).any():
        if more[0]:
            sampler.extend(int(more[0]), job.rng)
        if more[1]:
            points = draw(proposal, settings.chains * int(more[1]), job.rng)
            fresh = weigh(sampler.density.values, proposal, points)
            proposed = fresh if proposed is None else proposed + fresh
        assert proposed is not None
        bridged = bridge(sampler.log_ratios, proposed.log_ratios)
        diagnostics = diagnose(sampler, proposed, bridged, target.log_axes)
        made = wanted
        growth = _growth(diagnostics, bridged, made, sampler.cost, job)
        wanted = np.minimum(np.ceil(made * growth).astype(int), settings.max_draws)
    draws = Draws(target, refinement, sampler.points, sampler.stats, sampler.noise)
    return Posterior(draws, bridged.estimate, diagnostics)


def _growth(
    diagnostics: Diagnostics, bridged: Bridge, made: Ints, cost: float, job: Job
) -> Floats | float:
    """The factor by which to increase each kind of draw.

    A posterior draw costs as much as `cost` proposal draws.
    """
    if diagnostics.faults:
        return 1
    if diagnostics.shortfalls:
        patient = made[0] < job.settings.patience
        return np.array([2.0, 2.0 if made[1] < made[0] else 1.0]) if patient else 1
    # A little under the target, to leave room for the error of integration.
    excess = bridged.estimate.error / (0.95 * job.wanted_error)
    if excess <= 1:
        return 1
    # The bridge shifts its weight to the more numerous kind, so add only the kind that reduces the
    # error most for its cost.
    gains = np.array([bridged.chains_share / cost, 1 - bridged.chains_share]) / made
    gains[made >= job.settings.max_draws] = -1
    return np.where(gains == gains.max(), np.clip(1.1 * excess**2, 1.25, 4), 1)
