"""Damped Newton ascent, with curvature from differences of the gradient."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats

ValueAndGradient = Callable[[Floats], tuple[float, Floats]]

_DIFFERENCE = 1e-4  # in units of the current directions, so about 1e-4 SDs
_LEAST_CURVATURE = 1e-6
_FEW_DIRECTIONS = 4  # up to this many, a Hessian is as cheap as the steps that would spare it
_STALLED = 1e-9  # nearer than this, a step that gains nothing has met the gradient's rounding


@dataclass(frozen=True)
class Peak:
    point: Floats
    value: float
    root: Floats  # root @ root.T is the inverse of minus the Hessian, within the free directions
    converged: bool  # the gradient vanishes, and the curvature is that of a maximum

    @functools.cached_property
    def log_mass(self) -> float:
        """Laplace's estimate of the mass in the directions that were free."""
        widths = np.maximum(np.linalg.svd(self.root, compute_uv=False), 1e-300)
        return self.value + float(np.log(np.sqrt(2 * np.pi) * widths).sum())

    def is_summit_of(self, point: Floats, value: float) -> bool:
        """Whether the point is within one SD, at the height that this curvature gives."""
        if not self.converged or self.root.shape[1] < len(point) or value < self.value - 1:
            return False
        fall = np.sum(np.linalg.lstsq(self.root, point - self.point, rcond=0)[0] ** 2) / 2
        return bool(fall < 0.5 and abs(self.value - value - fall) <= fall / 2 + 1e-3)


def climb(
    target: ValueAndGradient,
    start: Floats,
    directions: Floats,
    log_axes: Sequence[int],
    *,
    tolerance: float = 1e-3,
    iterations: int = 300,
    central: bool = False,
    is_known: Callable[[Floats, float], bool] = lambda point, value: False,
) -> Peak | None:
    """Maximise along the columns of `directions`; None where the target is not finite.

    Steps along `log_axes` are limited, since a log SD has a plateau towards minus infinity that
    one long step would land on. `tolerance` bounds the squared distance to the top, in SDs.
    The climb is given up, with None, at a point and value that `is_known`.
    """
    point, (value, gradient) = start, target(start)
    peak, rescalings, remaining = None, 0, math.inf
    for _ in range(iterations if math.isfinite(value) else 0):
        if is_known(point, value):
            return None
        reach = _reach(point, log_axes)
        directions = directions / _excess(directions, log_axes, reach[:, None])
        curvature = _curvature(target, point, None if central else gradient, directions)
        if curvature is None:
            break
        levels, axes = np.linalg.eigh(curvature)
        root = directions @ axes / np.sqrt(np.maximum(np.abs(levels), _LEAST_CURVATURE))
        distance = root.T @ gradient
        before, remaining = remaining, float(distance @ distance)
        at_top = remaining < tolerance or before <= remaining < _STALLED
        peak = Peak(point, value, root, at_top and bool((levels > 0).all()))
        if at_top:
            # Differences along badly scaled directions are mostly rounding error: take them again.
            rescalings, directions = rescalings + 1, root
            if rescalings > 3 or np.all((np.abs(levels) > 1e-3) & (np.abs(levels) < 1e3)):
                break
            continue
        step = root @ distance
        moved = _line_search(target, point, value, step / _excess(step, log_axes, reach), remaining)
        if moved is None:
            break
        (point, value, gradient), directions = moved, root
        if root.shape[1] > _FEW_DIRECTIONS:
            point = approach(target, point, root, log_axes, tolerance / 2)
            value, gradient = target(point)
    return peak


def approach(
    target: ValueAndGradient, point: Floats, root: Floats, log_axes: Sequence[int], tolerance: float
) -> Floats:
    """BFGS steps from a known curvature, for as long as they are cheaper than a new Hessian."""
    value, gradient = target(point)
    inverse = np.eye(root.shape[1])
    for _ in range(2 * len(inverse) if math.isfinite(value) else 0):
        slope = root.T @ gradient
        direction = inverse @ slope
        if not tolerance < slope @ direction < math.inf:
            break
        direction /= _excess(root @ direction, log_axes, _reach(point, log_axes))
        new_value, new_gradient = target(point + root @ direction)
        if not new_value > value:
            break
        point, value, gradient = point + root @ direction, new_value, new_gradient
        change = slope - root.T @ gradient
        if (bend := direction @ change) <= 0:
            break
        turn = np.eye(len(inverse)) - np.outer(direction, change) / bend
        inverse = turn @ inverse @ turn.T + np.outer(direction, direction) / bend
    return point


def _reach(point: Floats, log_axes: Sequence[int]) -> Floats:
    return 1.5 + np.abs(point[list(log_axes)]) / 4


def _excess(steps: Floats, log_axes: Sequence[int], reach: Floats) -> Floats:
    return np.max(np.abs(steps[list(log_axes)]) / reach, axis=0, initial=1.0)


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
    target: ValueAndGradient, point: Floats, value: float, step: Floats, remaining: float
) -> tuple[Floats, float, Floats] | None:
    # At the top a true gain is lost in the value's rounding, and only the gradient shows it.
    rounding = 1e-4 if remaining < 1e-4 else 0
    for halvings in range(30):
        candidate = point + step / 2**halvings
        new_value, gradient = target(candidate)
        if new_value > value - (0 if halvings else rounding):
            return candidate, new_value, gradient
    return None
