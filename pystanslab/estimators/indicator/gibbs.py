"""Many tested terms: one indicator at a time, between Hamiltonian moves of everything else."""

import functools
import itertools
from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.estimators.diagnostics import Diagnostics
from pystanslab.estimators.findings import Draws
from pystanslab.estimators.indicator.search import Switches, flipped
from pystanslab.estimators.indicator.space import Configuration, Space
from pystanslab.estimators.indicator.trace import Chains, Trace
from pystanslab.estimators.settings import Settings
from pystanslab.numerics import mixing
from pystanslab.numerics.hamiltonian import Hamiltonian
from pystanslab.numerics.newton import Spot
from pystanslab.runtime.progress import Progress
from pystanslab.spec.hypotheses import hypothesis_with
from pystanslab.targets.parallel import count_workers, worker_map

_WARMUP = 60

Configure = Callable[[Switches], tuple[Configuration, Floats]]


class _Chain:
    def __init__(
        self, space: Space, density: Density, configure: Configure, rng: np.random.Generator
    ) -> None:
        self._density, self._configure, self._rng = density, configure, rng
        self._size = space.dimension
        self._switches: Switches = space.pilot.best
        self._point = 0.5 * rng.standard_normal(density.dimension - len(self._inputs))
        self._hamiltonian = Hamiltonian(rng)
        density.check_gradient(np.r_[self._point, self._inputs], len(self._point))
        for sweep in range(_WARMUP):
            self._hamiltonian.adapt(self._move(), sweep)
            self._flip_each()

    @property
    def _inputs(self) -> Floats:
        return self._configure(self._switches)[1]

    def run(self, sweeps: int, keep_noise: int) -> dict[str, np.ndarray]:
        rows, noise = [], []
        for sweep in range(sweeps):
            acceptance, sides = self._move(), self._flip_each()
            own, standard = self._configure(self._switches)[0], self._point[: self._size].copy()
            rows.append(
                (
                    standard,
                    own.parameters(standard[None])[0],
                    own.switches,
                    -own.log_tilt,
                    sides,
                    acceptance,
                )
            )
            noise += [self._point[self._size :]] * (sweep < keep_noise)
        names = ("standard", "points", "switches", "log_weights", "sides", "acceptance_rate")
        found = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
        return found | {"noise": np.reshape(noise, (len(noise), len(self._point) - self._size))}

    def _log_weight(self, point: Floats) -> tuple[float, Floats]:
        """The density over a standard normal's, and its gradient."""
        value, gradient = self._density.value_and_gradient(np.concatenate([point, self._inputs]))
        return value + float(point @ point) / 2, gradient[: len(point)] + point

    def _move(self) -> float:
        """One Hamiltonian trajectory; returns its chance of being accepted."""
        start = Spot(self._point, *self._log_weight(self._point))
        spot, chance = self._hamiltonian.transition(self._log_weight, start, 1.0)
        self._point, self._value = spot.point, spot.value - float(spot.point @ spot.point) / 2
        return chance

    def _flip_each(self) -> Floats:
        """Propose to flip each indicator in turn, and return their `Trace.log_sides`."""
        sides = np.empty((len(self._switches), 2))
        for term, log_uniform in enumerate(-self._rng.standard_exponential(len(sides))):
            now = self._switches
            other = flipped(now, term)
            changed, inputs = self._configure(other)
            value = self._density.value(np.concatenate([self._point, inputs]))
            gain = max(value - self._value, -1e100)
            sides[term, int(now[term])] = (
                special.log_expit(-gain) - self._configure(now)[0].log_tilt
            )
            sides[term, int(other[term])] = special.log_expit(gain) - changed.log_tilt
            if gain > log_uniform:
                self._switches, self._value = other, value
        return sides


class Gibbs(Chains):
    def __init__(
        self, space: Space, settings: Settings, rng: np.random.Generator, progress: Progress
    ) -> None:
        self._pilot, self._settings, self._progress = space.pilot, settings, progress
        spec, program = space.pilot.target.spec, space.conditional()
        self._code = program.code

        @functools.lru_cache(maxsize=10_000_000 // (space.dimension**2 + 1000))
        def configure(switches: Switches) -> tuple[Configuration, Floats]:
            hypothesis = hypothesis_with(spec, tuple(itertools.compress(spec.tested, switches)))
            found = space.configure(hypothesis, hypothesis.submodels[0])
            return found, np.hstack(found.inputs)

        def start(stream: np.random.Generator) -> _Chain:
            return _Chain(space, Density(program, progress), configure, stream)

        self._workers = count_workers([space.pilot.target] * settings.chains, settings.cores)
        progress.stage("indicators: Gibbs")
        with worker_map(self._workers, progress) as run:
            self._chains = list(run(start, rng.spawn(settings.chains)))
        self._made: dict[str, np.ndarray] = {}

    def extend(self, draws: int) -> Trace:
        made = self._made
        keep_noise = self._settings.draws - (made["noise"].shape[1] if made else 0)
        with worker_map(self._workers, self._progress) as run:
            runs = list(run(lambda chain: chain.run(draws, keep_noise), self._chains))
        for name in runs[0]:
            fresh = np.array([each[name] for each in runs])
            made[name] = np.concatenate([made[name], fresh], axis=1) if name in made else fresh
        checks = Diagnostics(
            sampler="gibbs",
            draws=made["log_weights"].size,
            rhat=mixing.worst_rhat(made["standard"]),
            ess=mixing.least_ess(made["standard"]),
        )
        stats = {"acceptance_rate": made["acceptance_rate"]}
        noise = made["noise"] if made["noise"].size else None
        found = Draws(self._pilot.target, self._pilot.refinement, made["points"], stats, noise)
        return Trace(
            found, made["switches"], made["log_weights"], made["sides"], checks, self._code
        )


def gibbs_chains(
    space: Space, settings: Settings, rng: np.random.Generator, progress: Progress
) -> Iterator[Chains]:
    yield Gibbs(space, settings, rng, progress)
