"""Pilot runs: a map for each hypothesis, rough odds, and one target that serves them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.evidence.importance import Weighted, weigh
from pystanslab.inference.accuracy import Ladder
from pystanslab.inference.explore import GUIDE_TOLERANCE, explore
from pystanslab.inference.indicator.maps import Map, combine, fit_map
from pystanslab.inference.parallel import count_workers, worker_map
from pystanslab.inference.settings import Settings
from pystanslab.inference.targets import Target, build_targets, switchable
from pystanslab.inference.tuning import exact_target, widened
from pystanslab.integration.laplace import Laplace
from pystanslab.progress import Progress
from pystanslab.spec.hypotheses import Hypothesis, Submodel, hypothesis_with, list_hypotheses
from pystanslab.spec.resolve import Spec

MAX_PILOTED = 4  # up to this many tested terms, every hypothesis has a pilot run of its own


@dataclass(frozen=True)
class Scouted:
    switches: Bools  # of the tested terms
    submodel: Submodel
    log_mass: float  # rough, with its prior probability
    error: float
    map: Map
    draws: Floats  # of the switchable target, spread a little wider than the posterior
    has_one_mode: bool
    modes_listed: bool


@dataclass(frozen=True)
class Pilot:
    target: Target  # switchable and exact
    rung: int
    runs: tuple[Scouted, ...]  # the last has every component
    is_complete: bool  # there is one for each submodel

    def log_odds(self) -> Floats:
        """Rough posterior odds of each term: marginal, or else given all the others."""
        masses = np.array([run.log_mass for run in self.runs])
        if not self.is_complete:
            return masses[-1] - masses[:-1]
        sides = np.array([run.switches for run in self.runs]).T
        return np.array(
            [np.subtract(*(special.logsumexp(masses[at]) for at in (on, ~on))) for on in sides]
        )

    def map_for(self, submodel: Submodel, switches: Bools) -> Map:
        if self.is_complete:
            return next(run.map for run in self.runs if run.submodel == submodel)
        dropped = [run.map for run, on in zip(self.runs[:-1], switches, strict=True) if not on]
        return combine(self.runs[-1].map, dropped)


def run_pilot(
    spec: Spec, settings: Settings, rng: np.random.Generator, progress: Progress
) -> Pilot:
    is_complete = len(spec.tested) <= MAX_PILOTED
    hypotheses = list_hypotheses(spec) if is_complete else _full_and_one_less(spec)
    owners = [hypothesis for hypothesis in hypotheses for _ in hypothesis.submodels]
    targets = build_targets(spec, [each for h in hypotheses for each in h.submodels])
    shared = switchable(targets[-1], targets[-1].submodel)

    def scout(hypothesis: Hypothesis, target: Target, stream: np.random.Generator) -> Scouted:
        progress.stage(f"pilot run {target.submodel}")
        return _scout(hypothesis, target, shared, settings, stream, progress)

    with worker_map(count_workers(targets, settings.cores), progress) as run:
        runs = tuple(run(scout, owners, targets, rng.spawn(len(targets))))
    draws = rng.permutation(np.concatenate([each.draws for each in _that_matter(runs)]))
    approximate = isinstance(shared.likelihood, Laplace)
    tolerance = GUIDE_TOLERANCE if approximate else settings.integration_tolerance
    rung = Ladder(shared, progress).sufficient_rung(0, draws, tolerance)
    if approximate:
        tuned = exact_target(
            shared, rung, draws, draws, rng, progress, for_nuts=settings.needs_nuts
        )
        shared, rung = tuned.target, 0
    return Pilot(shared, rung, runs, is_complete)


def _full_and_one_less(spec: Spec) -> list[Hypothesis]:
    names = tuple(spec.tested)
    reduced = [tuple(name for name in names if name != dropped) for dropped in names]
    return [hypothesis_with(spec, present) for present in [*reduced, names]]


def _that_matter(runs: Sequence[Scouted]) -> list[Scouted]:
    """Those near the top on either side of some term."""
    masses, sides = np.array([run.log_mass for run in runs]), np.array([r.switches for r in runs]).T
    near = np.any([at & (masses > masses[at].max() - 6) for at in [*sides, *~sides]], axis=0)
    return [run for run, matters in zip(runs, near, strict=True) if matters]


def _scout(
    hypothesis: Hypothesis,
    target: Target,
    shared: Target,
    settings: Settings,
    rng: np.random.Generator,
    progress: Progress,
) -> Scouted:
    submodel, size = target.submodel, target.transform.dimension
    if explored := explore(target, settings, rng, progress):
        points = explored.proposal.draw(400 + 40 * size, rng)
        drawn = weigh(explored.ladder.marginal(explored.rung).values, explored.proposal, points)
    else:
        ladder, points = Ladder(target, progress), np.empty((400, 0))
        rung = ladder.sufficient_rung(0, points[:1], settings.integration_tolerance)
        values = np.full(len(points), ladder.density(rung).value(points[0]))
        drawn = Weighted(points, values, values)
    own = switchable(shared, submodel).parameters
    active, embedded = own.embed(target.parameters, drawn.points, rng)
    fitted = fit_map(embedded, drawn.weights, active, shared.sd_axes)
    draws = widened(rng.choice(embedded, 200, p=drawn.weights))
    return Scouted(
        np.isin(list(shared.spec.tested), hypothesis.present),
        submodel,
        drawn.log_mean_ratio + math.log(hypothesis.prior_prob * submodel.weight),
        math.sqrt(max(1 / drawn.efficiency - 1, 0) / len(points)),
        fitted,
        np.hstack([draws, np.tile(own.settings(), (len(draws), 1))]),
        has_one_mode=not explored or explored.regions == 1,
        modes_listed=not explored or explored.modes_listed,
    )
