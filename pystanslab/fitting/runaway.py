"""Telling a peak from a point on the way to infinity."""

from collections.abc import Callable, Iterator

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.checks.exact_levels import own_levels
from pystanslab.design.build import Design
from pystanslab.errors import FitError
from pystanslab.numerics.newton import Peak
from pystanslab.targets.target import Target

_PROBE, _LEAST_FALL = 3.0, 1e-4  # in log dispersion, and in the objective
_DEEPEST = 15.0  # in log sigma, below the residual SD
_SD_ADVICE = (
    "A group SD may be growing without limit, as when no group has both outcomes: give it a prior "
    "with sd_prior, or use sample()."
)


def no_optimum(design: Design, suspect: str | None = None) -> FitError:
    """Without a suspect, every dispersion is one or, if there is none, an SD."""
    dpars = [suspect] if suspect else design.dispersions
    advice = " ".join(design.family.dispersions[each].runaway for each in dpars)
    return FitError(f"No finite optimum could be verified. {advice or _SD_ADVICE}")


def require_finite_dispersions(
    target: Target, objective: Callable[[Floats], float], peak: Peak
) -> None:
    """Where the objective has levelled off its derivatives are noise, so look for a real fall."""
    least = objective(peak.point) - _LEAST_FALL
    for dpar in target.spec.design.dispersions:
        for step in _probes(target, dpar, peak):
            if max(objective(peak.point + step), objective(peak.point - step)) > least:
                raise no_optimum(target.spec.design, dpar)


def require_computable(target: Target, peak: Peak) -> None:
    """So small a sigma is the spike of a few tied rows, and no numerical rule could resolve it."""
    sigma = target.parameters.coordinates.get("sigma")
    if target.spec.design.family.is_normal or sigma is None:
        return
    if (sigma.matrix @ peak.point[target.axes(["z_sigma"])]).min() < -_DEEPEST:
        raise no_optimum(target.spec.design, "sigma")


def _probes(target: Target, dpar: str, peak: Peak) -> Iterator[Floats]:
    """Steps for each level that has this dispersion to itself, and in its flattest direction."""
    coordinates = target.parameters.coordinates.get(dpar)
    if coordinates is None or not coordinates.size:  # it has a prior of its own, or is known
        return
    name, matrix, fixed = f"z_{dpar}", coordinates.matrix, target.spec.design.fixed[dpar]
    flattest = np.linalg.svd(peak.root[target.axes([name])])[0][:, 0]
    levels = [] if fixed.is_constant else [direction for _, direction in own_levels(matrix)]
    for direction in [flattest, *levels]:
        step = _PROBE * direction / np.abs(matrix @ direction).max()
        # Any prior holds it, however gently.
        moves = np.abs(coordinates.basis @ step) * np.abs(fixed.matrix).max(axis=0)
        if not (moves[list(target.spec.coefficients[dpar].given)] > _PROBE / 100).any():
            yield target.place({name: step})
