"""Damped Newton ascent, with curvature from differences of the gradient."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from pystanslab.arrays import Floats

ValueAndGradient = Callable[[Floats], tuple[float, Floats]]

# The finite-difference step is in units of the current directions, which are about one SD long.
_DIFFERENCE = 1e-4
_LEAST_CURVATURE = 1e-6
# With at most this many directions, a new Hessian costs no more than BFGS steps would.
_FEW_DIRECTIONS = 4
# Within this squared distance of the maximum, a step that gains nothing is due to rounding.
_STALLED = 1e-9


class Spot(NamedTuple):
    """A point, with the value and gradient of the objective there."""

    point: Floats
    value: float
    gradient: Floats


@dataclass(frozen=True)
class Peak:
    """Where a maximisation ended, and the curvature there."""

    point: Floats
    value: float
    root: Floats  # root @ root.T is the inverse of minus the Hessian, within the free directions
    converged: bool  # the gradient vanishes, and the curvature is that of a maximum

    @functools.cached_property
    def log_mass(self) -> float:
        """Laplace's estimate of the mass in the directions that were free."""
        widths = np.maximum(np.linalg.svd(self.root, compute_uv=False), 1e-300)
        return self.value + float(np.log(np.sqrt(2 * np.pi) * widths).sum())

    def step_along(self, reading: Floats) -> Floats:
        """The step that raises `reading @ point` by one SD, the rest following by regression."""
        row = reading @ self.root
        return self.root @ row / np.linalg.norm(row)

    def root_along(self, free: Sequence[int]) -> Floats:
        """A root of the covariance of the `free` axes, conditional on all the others."""
        is_free = np.isin(np.arange(len(self.root)), free)
        held = self.root[~is_free & self.root.any(axis=1)]
        root = self.root @ linalg.null_space(held) if len(held) else self.root
        return np.where(is_free[:, None], root, 0)

    def attracts(self, spot: Spot) -> bool:
        """Whether a search that has reached `spot` can be assumed to end at this peak.

        It must be within one SD in the free directions, with about the value that the quadratic
        approximation at this peak predicts.
        """
        if not self.converged or spot.value < self.value - 1:
            return False
        fall = np.sum(np.linalg.lstsq(self.root, spot.point - self.point, rcond=0)[0] ** 2) / 2
        return bool(fall < 0.5 and abs(self.value - spot.value - fall) <= fall / 2 + 1e-3)


def climb(
    target: ValueAndGradient,
    start: Floats,
    directions: Floats,
    log_axes: Sequence[int],
    *,
    tolerance: float = 1e-3,
    iterations: int = 300,
    central: bool = False,
    guided: bool = False,
    is_known: Callable[[Spot], bool] = lambda spot: False,
    is_enough: Callable[[Spot], bool] = lambda spot: False,
) -> Peak | None:
    """Maximise along the columns of `directions`; return None if the target is not finite.

    Steps along `log_axes` are limited, because the target becomes flat as a log SD tends to minus
    infinity, and one long step into that region would look like convergence. `tolerance` bounds the
    squared distance to the maximum, in SDs. If `guided`, the directions are the root of another
    peak, and BFGS steps from that curvature replace the first Hessians.

    The search returns None as soon as `is_known` holds. Within one SD of the maximum, it ends early
    if `is_enough` holds.
    """
    spot = Spot(start, *target(start))
    peak, rescalings, remaining = None, 0, math.inf
    for _ in range(iterations if math.isfinite(spot.value) else 0):
        if guided:
            spot = _bfgs_steps(target, spot, directions, log_axes, tolerance / 2, is_known)
        if is_known(spot):
            return None
        limits = _step_limits(spot.point, log_axes)
        directions = directions / _overshoot(directions, log_axes, limits[:, None])
        curvature = _curvature(target, spot.point, None if central else spot.gradient, directions)
        if curvature is None:
            break
        levels, axes = np.linalg.eigh(curvature)
        directions = directions @ axes / np.sqrt(np.maximum(np.abs(levels), _LEAST_CURVATURE))
        distance = directions.T @ spot.gradient
        before, remaining = remaining, float(distance @ distance)
        at_top = remaining < tolerance or before <= remaining < _STALLED
        peak = Peak(spot.point, spot.value, directions, at_top and bool((levels > 0).all()))
        guided = not at_top and len(levels) > _FEW_DIRECTIONS
        if remaining < 1 and is_enough(spot):
            break
        if at_top:
            # Differences along badly scaled directions are mostly rounding error: take them again.
            rescalings += 1
            if rescalings > 3 or np.all((np.abs(levels) > 1e-3) & (np.abs(levels) < 1e3)):
                break
            continue
        step = directions @ distance
        moved = _line_search(target, spot, step / _overshoot(step, log_axes, limits), remaining, 30)
        if moved is None:
            break
        spot = moved
    return peak


def _bfgs_steps(
    target: ValueAndGradient,
    spot: Spot,
    root: Floats,
    log_axes: Sequence[int],
    tolerance: float,
    is_known: Callable[[Spot], bool],
) -> Spot:
    """BFGS steps from a known curvature, for as long as they are cheaper than new Hessians."""
    identity = inverse = np.eye(root.shape[1])
    slope = root.T @ spot.gradient
    for _ in range(3 * len(inverse)):
        direction = inverse @ slope
        if not tolerance < (remaining := float(slope @ direction)) < math.inf or is_known(spot):
            break
        step = root @ direction
        overshoot = _overshoot(step, log_axes, _step_limits(spot.point, log_axes))
        moved = _line_search(target, spot, step / overshoot, remaining, 2)
        if moved is None:
            break
        direction *= (moved.point - spot.point) @ step / (step @ step)
        spot, before, slope = moved, slope, root.T @ moved.gradient
        if (curving := direction @ (before - slope)) <= 0:
            break
        update = identity - direction[:, None] * (before - slope) / curving
        inverse = update @ inverse @ update.T + direction[:, None] * direction / curving
    return spot


def _step_limits(point: Floats, log_axes: Sequence[int]) -> Floats:
    return 1.5 + np.abs(point[list(log_axes)]) / 4


def _overshoot(steps: Floats, log_axes: Sequence[int], limits: Floats) -> Floats:
    """The factor, at least 1, by which each step must shrink to keep within the limits."""
    return np.max(np.abs(steps[list(log_axes)]) / limits, axis=0, initial=1.0)


def _curvature(
    target: ValueAndGradient, point: Floats, gradient: Floats | None, directions: Floats
) -> Floats | None:
    """Minus the Hessian, by forward differences from `gradient`, or central ones without it."""
    changes = np.empty_like(directions)
    for index, step in enumerate(_DIFFERENCE * directions.T):
        ahead = target(point + step)
        behind = target(point - step) if gradient is None else (0.0, gradient)
        if not math.isfinite(ahead[0] + behind[0]):
            return None
        changes[:, index] = (behind[1] - ahead[1]) / (_DIFFERENCE * (2 if gradient is None else 1))
    with np.errstate(over="ignore", invalid="ignore"):
        curvature = directions.T @ changes
        curvature = (curvature + curvature.T) / 2
    return curvature if np.isfinite(curvature).all() else None


def _line_search(
    target: ValueAndGradient, spot: Spot, step: Floats, remaining: float, tries: int
) -> Spot | None:
    # Near the maximum a true gain is smaller than the rounding of the value, so allow a tiny loss.
    rounding = 1e-4 if remaining < 1e-4 else 0
    for halvings in range(tries):
        point = spot.point + step / 2**halvings
        moved = Spot(point, *target(point))
        if moved.value > spot.value - (0 if halvings else rounding):
            return moved
    return None
