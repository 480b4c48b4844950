"""A few tested terms: Stan sums over their indicators, and each draw then gets explicit ones."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.engines.engine import Engine
from pystanslab.errors import EngineError
from pystanslab.estimators.diagnostics import check_chains
from pystanslab.estimators.findings import Draws
from pystanslab.estimators.indicator.space import Configuration, Space
from pystanslab.estimators.indicator.trace import Chains, Trace
from pystanslab.estimators.samplers import Sampler
from pystanslab.estimators.sampling_plan import SamplingProblem, samplers_to_try
from pystanslab.estimators.settings import Settings
from pystanslab.numerics.adaptive import adapt
from pystanslab.numerics.importance import tune
from pystanslab.numerics.mixture import Mixture
from pystanslab.numerics.newton import Peak
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import list_hypotheses
from pystanslab.targets.marginal import Marginal, with_noise


class _Terms(Marginal):
    """A density that keeps the terms of each sum, so that they need not be computed twice."""

    def __init__(self, density: Density, dimension: int) -> None:
        super().__init__(density, dimension)
        self.terms: dict[bytes, Floats] = {}

    def joint(self, points: Floats) -> Floats:
        return np.array([self._total(point) for point in points])

    def _total(self, point: Floats) -> float:
        try:
            terms = self.density.outputs([point], ["log_term"])["log_term"][0]
        except EngineError:
            return -math.inf
        self.terms[point[: self.dimension].tobytes()] = terms
        total = float(np.logaddexp.reduce(terms)) if not np.isnan(terms).any() else math.nan
        return total if math.isfinite(total) else -math.inf


class Summed(Chains):
    def __init__(
        self,
        space: Space,
        configurations: list[Configuration],
        density: _Terms,
        sampler: Sampler,
        rng: np.random.Generator,
        code: str,
    ) -> None:
        self._space, self._configurations, self._code = space, configurations, code
        self._density, self._sampler, self._rng = density, sampler, rng

    def extend(self, draws: int) -> Trace:
        sampler, configurations, pilot = self._sampler, self._configurations, self._space.pilot
        sampler.extend(draws, self._rng)
        standard, terms = sampler.points, self._density.terms
        logs = special.log_softmax(
            [[terms[x.tobytes()] for x in chain] for chain in standard], axis=2
        )
        chosen = np.argmax(logs + self._rng.gumbel(size=logs.shape), axis=2)
        points = np.empty((*chosen.shape, pilot.target.transform.dimension))
        for index, each in enumerate(configurations):
            points[chosen == index] = each.parameters(standard[chosen == index])
        switches = np.array([each.switches for each in configurations])
        tilts = np.array([each.log_tilt for each in configurations])
        logs -= tilts

        def total(members: np.ndarray) -> Floats:
            return special.logsumexp(logs[:, :, members], axis=2)

        sides = np.stack([np.stack([total(~on), total(on)], axis=2) for on in switches.T], axis=2)
        numbers = switches @ 2 ** np.arange(switches.shape[1])
        hypotheses = np.stack([total(numbers == number) for number in np.unique(numbers)], axis=2)
        made = Draws(
            pilot.target, pilot.refinement, points, dict(sampler.stats), self._first_noise()
        )
        return Trace(
            made,
            switches[chosen],
            -tilts[chosen],
            sides,
            check_chains(sampler),
            self._code,
            hypotheses,
        )

    def _first_noise(self) -> Floats | None:
        size, sampler = self._density.noise_size, self._sampler
        if size and sampler.noise is None and sampler.keep_noise <= sampler.points.shape[1]:
            scratch, first = np.random.default_rng(0), sampler.points[:, : sampler.keep_noise]
            sampler.noise = np.array(
                [[with_noise(x, size, scratch)[-size:] for x in c] for c in first]
            )
        return sampler.noise


def summed_chains(
    space: Space, settings: Settings, engine: Engine, rng: np.random.Generator, progress: Progress
) -> Iterator[Chains]:
    """A set of chains for each sampler that is worth trying."""
    target, size = space.pilot.target, space.dimension
    hypotheses = list_hypotheses(target.spec)
    configurations = [space.configure(h, each) for h in hypotheses for each in h.submodels]
    program = space.summed(configurations)
    density = _Terms(Density(program, progress), size)
    density.density.check_gradient(np.full(program.dimension, 0.1))
    # The maps do not remove the long tails that a coefficient has when an SD may be large, so the
    # proposal includes a wider component.
    standard = Mixture(np.zeros((2, size)), np.eye(size) * [[[1]], [[2]]], np.array([0.92, 0.08]))
    if tails := sorted({name for run in space.pilot.runs for name in run.long_tails}):
        frame, fullest = target.frame(tails), configurations[-1]
        slopes = np.where(fullest.map.active, fullest.map.slope, 1)
        frame = replace(frame, natural=frame.natural[:size, :size] * slopes @ fullest.root)
        origin = Peak(np.zeros(size), 0.0, np.eye(size), converged=True)
        proposal, drawn = adapt(density.values, standard, origin, frame, rng)
    else:
        proposal, drawn = tune(density.values, standard, rng, enough=0)
    cost = len(configurations) * target.integrator.cost(space.pilot.refinement)
    awkward = bool(tails) or not all(run.has_one_mode for run in space.pilot.runs)
    problem = SamplingProblem(
        "indicators", density, lambda: program, cost, proposal, np.eye(size), drawn, awkward
    )
    for sampler in samplers_to_try(problem, settings, engine, rng, progress):
        yield Summed(space, configurations, density, sampler, rng, program.code)
