"""Pilot runs: a map for each hypothesis, rough odds, and one target that serves them all."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.estimators.explore import GUIDE_TOLERANCE, explore
from pystanslab.estimators.indicator.maps import Map, aligned, combine, corrected, fit_map
from pystanslab.estimators.indicator.search import Switches, flipped, next_pilots
from pystanslab.estimators.settings import Settings
from pystanslab.numerics.importance import Weighted, weigh
from pystanslab.numerics.proposal import draw
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import (
    Hypothesis,
    Submodel,
    full_hypothesis,
    hypothesis_with,
    list_hypotheses,
    switches_of,
)
from pystanslab.spec.resolve import Coefficient, Spec
from pystanslab.targets.accuracy import Densities
from pystanslab.targets.parallel import count_workers, worker_map
from pystanslab.targets.target import Target, build_targets, switchable
from pystanslab.targets.tuning import exact_target, widened

_FEW_VISITS = 50


@dataclass(frozen=True)
class PilotRun:
    switches: Bools  # of the tested terms
    submodel: Submodel
    log_mass: float  # a rough log of the evidence times the prior probability
    error: float
    map: Map
    draws: Floats  # of the switchable target, spread a little wider than the posterior
    is_awkward: bool
    long_tails: list[Coefficient]
    has_one_mode: bool
    modes_listed: bool
    rival_effects: bool


@dataclass(frozen=True)
class Pilot:
    target: Target  # switchable and exact
    refinement: int
    runs: tuple[PilotRun, ...]
    is_complete: bool  # every submodel has a pilot run

    @functools.cached_property
    def _arrays(self) -> tuple[Bools, Floats]:
        return np.array([r.switches for r in self.runs]), np.array([r.log_mass for r in self.runs])

    @property
    def best(self) -> Switches:
        return tuple(max(self.runs, key=lambda run: run.log_mass).switches.tolist())

    def log_odds(self) -> Floats:
        """Rough posterior odds of each term, over the hypotheses that were run."""
        switches, masses = self._arrays
        return np.array(
            [np.subtract(*(special.logsumexp(masses[at]) for at in (on, ~on))) for on in switches.T]
        )

    @functools.cached_property
    def _flip_distances(self) -> Floats:
        """For each term, the furthest that flipping it has been seen to move a posterior."""
        maps = {tuple(run.switches.tolist()): run.map for run in self.runs}
        furthest = np.ones(len(self.best))
        for switches, term in itertools.product(maps, range(len(furthest))):
            if other := maps.get(flipped(switches, term)):
                furthest[term] = max(furthest[term], 1 + maps[switches].distance(other))
        return furthest

    def map_for(self, submodel: Submodel, switches: Bools) -> Map:
        if own := next((run for run in self.runs if run.submodel == submodel), None):
            return own.map
        # The first run is the full model's, and the next ones each drop a term from it.
        full, drops = self.runs[0], self.runs[1 : len(switches) + 1]
        anchor = self.runs[int(np.argmin((self._arrays[0] != switches) @ self._flip_distances))]
        wanted, seen = (
            combine(full.map, [run.map for run, on in zip(drops, each, strict=True) if not on])
            for each in (switches, anchor.switches)
        )
        return corrected(wanted, seen, anchor.map)

    def disagrees_with(self, visited: Bools, log_tilt: Callable[[Bools], float]) -> bool:
        """Whether some hypothesis has far more or fewer visits than its pilot run predicts."""
        switches, masses = self._arrays
        counts = np.array([np.all(visited == each, axis=-1).sum() for each in switches])
        due = counts.sum() * special.softmax(masses + [log_tilt(each) for each in switches])
        return bool(
            np.any(np.abs(np.log((counts + _FEW_VISITS) / (due + _FEW_VISITS))) > math.log(2))
        )


def run_pilot(
    spec: Spec,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
    *,
    is_complete: bool,
) -> Pilot:
    (full,) = build_targets(spec, full_hypothesis(spec).submodels[:1])
    shared = switchable(full, full.submodel)
    runs: list[PilotRun] = []

    def run_one(hypothesis: Hypothesis, target: Target, stream: np.random.Generator) -> PilotRun:
        progress.stage(f"pilot run {target.submodel}")
        return _pilot_run(hypothesis, target, shared, settings, stream, progress)

    hypotheses = list_hypotheses(spec) if is_complete else _next_hypotheses(spec, [])
    while hypotheses:
        owners = [hypothesis for hypothesis in hypotheses for _ in hypothesis.submodels]
        targets = build_targets(spec, [each for h in hypotheses for each in h.submodels])
        with worker_map(count_workers(targets, settings.cores), progress) as run:
            runs += list(run(run_one, owners, targets, rng.spawn(len(targets))))
        hypotheses = () if is_complete else _next_hypotheses(spec, runs)
    if is_complete and any(run.long_tails for run in runs):
        axes, fullest = list(shared.coefficient_axes.values()), runs[-1]
        runs = [
            replace(run, map=aligned(run.map, axes, fullest.map, fullest.draws)) for run in runs
        ]
    draws = rng.permutation(np.concatenate([each.draws for each in _that_matter(runs)]))
    approximate = shared.integrator.is_approximate
    tolerance = GUIDE_TOLERANCE if approximate else settings.integration_tolerance
    refinement = Densities(shared, progress).sufficient_refinement(0, draws, tolerance)
    if approximate:
        tuned = exact_target(
            shared,
            refinement,
            draws,
            draws,
            rng,
            progress,
            for_nuts=settings.needs_nuts,
            is_awkward=any(run.is_awkward for run in runs),
        )
        shared, refinement = tuned.target, 0
    return Pilot(shared, refinement, tuple(runs), is_complete)


def _next_hypotheses(spec: Spec, runs: Sequence[PilotRun]) -> tuple[Hypothesis, ...]:
    wanted = next_pilots(
        len(spec.tested), {tuple(run.switches.tolist()): run.log_mass for run in runs}
    )
    return tuple(hypothesis_with(spec, tuple(itertools.compress(spec.tested, on))) for on in wanted)


def _that_matter(runs: Sequence[PilotRun]) -> list[PilotRun]:
    """The runs whose mass is near the largest, among those with or those without some term."""
    masses, sides = np.array([run.log_mass for run in runs]), np.array([r.switches for r in runs]).T
    near = np.any([at & (masses > masses[at].max() - 6) for at in [*sides, *~sides]], axis=0)
    return [run for run, matters in zip(runs, near, strict=True) if matters]


def _pilot_run(
    hypothesis: Hypothesis,
    target: Target,
    shared: Target,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> PilotRun:
    submodel, size = target.submodel, target.transform.dimension
    if explored := explore(target, settings, rng, progress):
        points = draw(explored.proposal, 400 + 40 * size, rng)
        drawn = weigh(
            explored.densities.marginal(explored.refinement).values, explored.proposal, points
        )
    else:
        densities, points = Densities(target, progress), np.empty((400, 0))
        refinement = densities.sufficient_refinement(0, points[:1], settings.integration_tolerance)
        values = np.full(len(points), densities.density(refinement).value(points[0]))
        drawn = Weighted(points, values, values)
    own = switchable(shared, submodel).parameters
    active, embedded = own.embed(target.parameters, drawn.points, rng)
    fitted = fit_map(embedded, drawn.weights, active, shared.sd_axes)
    draws = rng.choice(embedded, 200, p=drawn.weights)
    if not (is_awkward := bool(explored and explored.is_awkward)):
        draws = widened(draws)
    return PilotRun(
        switches_of(shared.spec, hypothesis.present),
        submodel,
        drawn.log_mean_ratio + math.log(hypothesis.prior_prob * submodel.weight),
        math.sqrt(max(1 / drawn.efficiency - 1, 0) / len(points)),
        fitted,
        np.hstack([draws, np.tile(own.settings(), (len(draws), 1))]),
        is_awkward=is_awkward,
        long_tails=explored.long_tails if explored else [],
        has_one_mode=not explored or explored.regions == 1,
        modes_listed=not explored or explored.modes_listed,
        rival_effects=bool(explored and explored.rival_effects),
    )
