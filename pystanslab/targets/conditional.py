"""The group effects given the other parameters, where they can only be sampled.

The finest factor's groups are independent given the rest, so each averages over a randomly shifted
lattice of its own effects, which is nearly exact. Hamiltonian moves sample the other factors. The
noise is the standardised effects, which the Stan program takes after the parameters.
"""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, log_sum_exp
from pystanslab.engines.density import Density
from pystanslab.numerics.bridge import cautious_mean
from pystanslab.numerics.hamiltonian import Hamiltonian, fit_normal
from pystanslab.numerics.newton import Spot
from pystanslab.numerics.odds import Estimate
from pystanslab.runtime.progress import Progress
from pystanslab.targets.target import Target
from pystanslab.targets.tuning import centred_on_modes

_LATTICE_SIZES, _MOST_BYTES = (4, 16, 64, 256), 1e9
# The lattices grow until, over this many trials, the log-likelihood has less than this variance.
_TRIAL_LATTICES, _LATTICE_VARIANCE = 6, 0.01
# With more points than this on each axis, a lattice rule does best on an integrand that vanishes at
# the edges of the cube. A wider proposal with longer tails makes it do so.
_FINE_LATTICE, _WIDER = 6, np.array([[1.3, 0.1], [0, 1]])
_WARMUP = 12
_PILOT_RUNS, _MOST_RUNS, _MOST_STAGES = 40, 4000, 1024
# If the log weights have a larger variance, their sample variance cannot be trusted.
_USABLE_VARIANCE = 1.0


class Conditional:
    def __init__(
        self, target: Target, point: Floats, rng: np.random.Generator, progress: Progress
    ) -> None:
        """Tune the sampler for parameters near `point`."""
        self._rng, self._hamiltonian = rng, Hamiltonian(rng)
        fitted = centred_on_modes(target, point, rng, progress)
        plan = fitted.newton.elimination.plan
        self._finest_shape = plan.chain[0].shape if plan.chain else (0, 1)
        self._others = plan.effects - math.prod(self._finest_shape)
        # The other factors' noise is centre + spread * s, and s is then nearly standard normal.
        self._centre, self._spread = np.zeros(self._others), np.ones(self._others)
        self._state = rng.standard_normal(self._others)
        for size in _LATTICE_SIZES:
            integrator = replace(fitted, pairs=size)
            if fitted.cubics is not None and size ** (1 / self._finest_shape[1]) > _FINE_LATTICE:
                integrator = replace(integrator, cubics=fitted.cubics @ _WIDER)
            if size > _LATTICE_SIZES[0] and integrator.memory(0) > _MOST_BYTES:
                break
            self.target, self._size = replace(target, integrator=integrator), size
            self.density = Density(self.target.program(0), progress)
            trials = [
                self._log_weight(point, self._lattices(), self._state)[0]
                for _ in range(_TRIAL_LATTICES)
            ]
            self._lattice_variance = float(np.var(np.maximum(trials, -1e100), ddof=1))
            if self._lattice_variance < _LATTICE_VARIANCE:
                break
        self._adapt(point, _WARMUP)

    def draws(self, points: Iterable[Floats], moves: int = 1) -> Iterator[Floats]:
        """A draw of the noise for each point. One chain serves all, as the point matters little."""
        for point in points:
            lattices = self._lattices()
            if self._others:
                weight = functools.partial(self._log_weight, point, lattices)
                spot = Spot(self._state, *weight(self._state))
                for _ in range(moves):
                    spot = self._hamiltonian.move(weight, spot)
                self._state = spot.point
            yield np.r_[lattices, self._centre + self._spread * self._state]

    def with_mirror_image(self, noise: Floats) -> list[Floats]:
        """The draw and its antithetic partner, whose Monte Carlo errors mostly cancel."""
        lattices, others = np.split(noise, [len(noise) - self._others])
        return [noise, np.r_[lattices, 2 * self._centre - others]] if self._others else [noise]

    def log_integral(self, point: Floats, wanted_error: float) -> Estimate:
        """Integrate the target over the effects, annealing if the plain weights vary too much."""

        def runs(count: int, stages: int) -> Floats:
            return np.array(
                [
                    self._hamiltonian.anneal(
                        functools.partial(self._log_weight, point, self._lattices()),
                        self._rng.standard_normal(self._others),
                        stages,
                    )
                    for _ in range(count)
                ]
            ).clip(-1e100)

        self._adapt(point, 5 * _WARMUP)
        stages, logs = 1, runs(_PILOT_RUNS, 1)
        while (excess := logs.var() - 2 * self._lattice_variance) > _USABLE_VARIANCE:
            if stages == _MOST_STAGES or not self._others:
                break
            stages = min(math.ceil(stages * min(2 * excess, 16)), _MOST_STAGES)
            logs = runs(_PILOT_RUNS, stages)
        # Draw afresh, since the runs that chose the number of stages would bias the estimate.
        logs = runs(_PILOT_RUNS, stages)
        # Runs that have missed the rare large weights understate their variance.
        least = math.expm1(
            min(max(excess + 2 * self._lattice_variance, self._lattice_variance), 50)
        )
        while True:
            relative = special.softmax(logs) * len(logs)
            error = math.sqrt(max(cautious_mean((relative - 1) ** 2), least) / len(logs))
            if error <= wanted_error or len(logs) >= _MOST_RUNS:
                return Estimate(float(log_sum_exp(logs)) - math.log(len(logs)), error)
            growth = min(1.1 * (error / wanted_error) ** 2 - 1, 1)
            logs = np.r_[logs, runs(math.ceil(growth * len(logs)), stages)]

    def _adapt(self, point: Floats, moves: int) -> None:
        if not self._others:
            return
        weight = functools.partial(self._log_weight, point, self._lattices())
        visited = self._hamiltonian.warm_up(weight, Spot(self._state, *weight(self._state)), moves)
        means, sds = fit_normal(visited[moves // 4 :])
        self._centre, self._spread = self._centre + self._spread * means, self._spread * sds
        state = (visited[-1].point - means) / sds
        visited = self._hamiltonian.warm_up(weight, Spot(state, *weight(state)), moves // 2)
        self._state = visited[-1].point

    def _lattices(self) -> Floats:
        groups, columns = self._finest_shape
        shifts = self._rng.random((columns, groups))
        uniforms = (_rank_one_lattice(self._size, columns) + shifts) % 1
        return special.ndtri(uniforms.clip(1e-15)).ravel()

    def _log_weight(self, point: Floats, lattices: Floats, state: Floats) -> tuple[float, Floats]:
        """The log ratio of the target to the normal proposal, and its gradient in `state`."""
        whole = np.concatenate([point, lattices, self._centre + self._spread * state])
        value, gradient = self.density.value_and_gradient(whole)
        squares = float(lattices @ lattices + state @ state)
        value += (squares + (len(whole) - len(point)) * math.log(2 * math.pi)) / 2
        value += float(np.log(self._spread).sum())
        return value, self._spread * gradient[len(whole) - len(state) :] + state


@functools.cache
def _rank_one_lattice(count: int, dimension: int) -> Floats:
    """A rank-1 lattice. Each coordinate in turn minimises the worst error on periodic functions."""
    candidates = np.outer(np.arange(1, count, 2), np.arange(count)) % count / count
    factors = 1 + 2 * np.pi**2 * (candidates**2 - candidates + 1 / 6) / dimension
    products, chosen = np.ones(count), []
    for _ in range(dimension):
        chosen.append(int(np.argmin((factors @ products).round(9))))
        products = products * factors[chosen[-1]]
    return candidates[chosen].T[:, :, None]
