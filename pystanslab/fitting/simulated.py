"""Monte Carlo maximum likelihood, starting from the optimum of Laplace's approximation.

Fixed draws of the group effects at one point give the likelihood nearby, up to a constant, as a
smooth function (Geyer and Thompson 1992). It is maximised, the effects are drawn again at the
maximum, and this is repeated until little is gained.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import optimize

from pystanslab.arrays import Floats, log_sum_exp
from pystanslab.engines.density import Density
from pystanslab.fitting.boundary import Boundary
from pystanslab.fitting.runaway import require_finite_dispersions
from pystanslab.numerics.newton import Peak, ValueAndGradient, climb
from pystanslab.numerics.odds import Estimate
from pystanslab.runtime.progress import Progress
from pystanslab.targets.conditional import Conditional
from pystanslab.targets.target import Target

LOGLIK_ERROR = 0.04

# These are in log-likelihood units: the gain below which Laplace's optimum is kept, the gain below
# which a later round has converged, the gain that Monte Carlo noise may cause, and a loss small
# enough to count as a tie.
_KEEP_LAPLACE, _CONVERGED, _NOISE, _TIE = 0.15, 0.04, 0.007, 0.005
# A boundary is tested at a point inside it where Laplace's approximation is at most this much
# lower.
_PROBED_FALL = 0.25
_LEAST_DRAWS, _MOST_DRAWS, _MOST_ROUNDS, _MOST_STEPS = 12, 1000, 15, 20
_UNIT_RISE = 1.5  # a log scale this far above that of the draws is penalised by 1


class _MonteCarloObjective:
    """The objective less its value at the point where the effects were drawn."""

    def __init__(
        self, target: Target, peak: Peak, rng: np.random.Generator, progress: Progress
    ) -> None:
        self._centre = peak.point
        self._log_axes, self._limits = target.log_axes, peak.point.copy()
        # SDs are not penalised while they are small.
        self._limits[target.sd_axes] = self._limits[target.sd_axes].clip(0)
        conditional = Conditional(target, peak.point, rng, progress)
        draws = conditional.draws(itertools.repeat(peak.point))
        self._density, chain = conditional.density, map(conditional.with_mirror_image, draws)
        self._pairs: list[list[Floats]] = []
        self._bases, gradients = np.empty(0), np.empty((0, len(peak.point)))
        wanted = _LEAST_DRAWS
        while more := list(itertools.islice(chain, wanted - len(self._pairs))):
            values, slopes = self._evaluate(peak.point, more)
            self._pairs += more
            self._bases, gradients = np.r_[self._bases, values], np.vstack([gradients, slopes])
            slopes = gradients @ peak.root
            # Far from the maximum the gradient is large, so a noisier estimate of it will do.
            allowed = max(_NOISE, float(np.sum(slopes.mean(axis=0) ** 2)) / 40)
            spread = float(slopes.var(axis=0).sum())
            wanted = max(min(math.ceil(spread / 2 / allowed), 2 * wanted, _MOST_DRAWS), wanted)
        self.noise = spread / 2 / wanted  # the apparent gain that Monte Carlo error alone gives
        self.gradient: Floats = gradients.mean(axis=0)

    def value(self, point: Floats) -> float:
        values = [
            np.logaddexp.reduce([self._density.value(np.r_[point, noise]) for noise in pair])
            for pair in self._pairs
        ]
        return float(log_sum_exp(values - self._bases)) - math.log(len(values))

    def penalised(self, point: Floats) -> tuple[float, Floats]:
        """The value and gradient, penalised at scales too large for these draws to represent."""
        if np.array_equal(point, self._centre):
            return 0.0, self.gradient
        values, gradients = self._evaluate(point, self._pairs)
        total, gradient = _summed(values - self._bases, gradients)
        rises = self.rises(point)
        value = total - math.log(len(values)) - float(np.sum(rises**4))
        return value, gradient - 4 * rises**3 / _UNIT_RISE

    def rises(self, point: Floats) -> Floats:
        rises = np.zeros_like(point)
        rises[self._log_axes] = np.maximum(point - self._limits, 0)[self._log_axes] / _UNIT_RISE
        return rises

    def _evaluate(self, point: Floats, pairs: list[list[Floats]]) -> tuple[Floats, Floats]:
        """The log of each pair's total density, and its gradient in the point."""
        values, gradients = np.empty(len(pairs)), np.empty((len(pairs), len(point)))
        for index, pair in enumerate(pairs):
            found = [self._density.value_and_gradient(np.r_[point, noise]) for noise in pair]
            values[index], gradients[index] = _summed(
                np.array([value for value, _ in found]),
                np.array([gradient[: len(point)] for _, gradient in found]),
            )
        return values, gradients


def _summed(logs: Floats, gradients: Floats) -> tuple[float, Floats]:
    logs = logs.clip(-1e100)
    total = float(log_sum_exp(logs))
    return total, np.exp(logs - total) @ gradients


def true_peak(
    target: Target, laplace: Density, peak: Peak, boundary: Boundary, progress: Progress
) -> Peak | None:
    """The maximum of the true likelihood: `peak` itself if close enough, None if none is found."""
    rng, first = np.random.default_rng(1), peak
    # Laplace's approximation cannot be trusted at huge SDs, so start from smaller ones.
    if (excess := boundary.excess(peak.point)) > 1:
        point = boundary.scaled(peak.point, 0.5 / excess)
        peak = _with_curvature(target, laplace.value_and_gradient, point, boundary) or peak
    for _ in range(_MOST_ROUNDS):
        simulated = _MonteCarloObjective(target, peak, rng, progress)
        inside = max(
            _off_the_boundary(laplace, peak.point, boundary), key=simulated.value, default=None
        )
        start = None
        if inside is not None and simulated.value(inside) > 2 * _TIE:
            start = _with_curvature(target, laplace.value_and_gradient, inside, boundary)
        top = _climbed(simulated, start or peak)
        # If the penalty was active, the true maximum may lie further on.
        is_free = np.sum(simulated.rises(top.point) ** 4) < 2 * _TIE
        if is_free and peak is first and _can_keep_laplace(first, top):
            return first
        if boundary.excess(top.point) > 1:
            return None
        progress.stage("optimising the true likelihood")
        peak = _on_tied_edges(simulated, top, boundary)
        if is_free and top.value < (allowed := max(_CONVERGED, 2 * simulated.noise)):
            require_finite_dispersions(target, simulated.value, peak)
            # BFGS stops early in a direction whose curvature it overestimates, so check with a new
            # Hessian.
            peak = (
                _with_curvature(target, simulated.penalised, peak.point, boundary, peak.root)
                or peak
            )
            if _climbed(simulated, peak).value < 2 * allowed:
                return _singular_if_tied(simulated, replace(peak, converged=True), boundary)
    return None


def true_value(target: Target, point: Floats, progress: Progress) -> Estimate:
    """The objective with the true likelihood in place of Laplace's."""
    conditional = Conditional(target, point, np.random.default_rng(2), progress)
    return conditional.log_integral(point, LOGLIK_ERROR)


def _can_keep_laplace(laplace: Peak, top: Peak) -> bool:
    """The gain must be small, and so must the move, since draws understate a distant gain."""
    steps = np.linalg.lstsq(laplace.root, top.point - laplace.point)[0]
    return laplace.converged and top.value < _KEEP_LAPLACE and bool(steps @ steps < 1)


def _climbed(simulated: _MonteCarloObjective, start: Peak) -> Peak:
    """Maximise by BFGS, and update the curvature of the start with its estimate."""
    if not start.root.size:
        return replace(start, value=0.0)

    def loss(steps: Floats) -> tuple[float, Floats]:
        value, gradient = simulated.penalised(start.point + start.root @ steps)
        return -value, -gradient @ start.root

    options = {"gtol": math.sqrt(2 * _TIE), "norm": 2, "maxiter": _MOST_STEPS}
    found = optimize.minimize(
        loss, np.zeros(start.root.shape[1]), method="BFGS", jac=True, options=options
    )
    levels, axes = np.linalg.eigh(found.hess_inv)
    root = start.root @ axes * np.sqrt(levels.clip(0.1, 10))
    return Peak(start.point + start.root @ found.x, -found.fun, root, found.success)


def _with_curvature(
    target: Target,
    objective: ValueAndGradient,
    point: Floats,
    boundary: Boundary,
    root: Floats | None = None,
) -> Peak | None:
    free = boundary.free_axes(point)
    directions = np.eye(len(point))[:, free] if root is None else root
    return climb(objective, point, directions, target.log_axes, tolerance=math.inf, iterations=1)


def _on_tied_edges(simulated: _MonteCarloObjective, top: Peak, boundary: Boundary) -> Peak:
    """Put each scale on its boundary if that is as good, since a log SD cannot reach zero."""
    for name, edge in list(boundary.edges(top.point)):
        on_edge = boundary.moved(top.point, name, edge)
        if simulated.value(on_edge) > simulated.value(top.point) - _TIE:
            top = replace(top, point=on_edge, root=top.root_along(boundary.free_axes(on_edge)))
    return top


def _off_the_boundary(laplace: Density, point: Floats, boundary: Boundary) -> Iterator[Floats]:
    """Points a little way inside each boundary, since the gradient on it is uninformative."""
    least = laplace.value(point) - _PROBED_FALL
    for path in boundary.paths_inside(point):
        steps = map(path, 0.5 ** np.arange(40))
        yield from itertools.islice((x for x in steps if laplace.value(x) > least), 1)


def _singular_if_tied(simulated: _MonteCarloObjective, peak: Peak, boundary: Boundary) -> Peak:
    """Prefer a singular matrix that is as good, since noise keeps a correlation just short of 1."""
    for point in boundary.nearest_singular(peak.point):
        if simulated.value(point) > simulated.value(peak.point) - _TIE:
            return replace(peak, point=point)
    return peak
