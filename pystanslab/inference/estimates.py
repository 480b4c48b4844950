"""A mode in the user's terms: coefficients, SDs, curvature and group effects."""

from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.errors import FitError
from pystanslab.inference.mode import Mode

_VANISHED = 1e-40  # what an SD held at the edge 0 comes to, at most


@dataclass(frozen=True)
class Estimates:
    coefficients: dict[str, Floats]  # by dpar, on the link scale
    sds: dict[str, float]
    labels: list[tuple[str, str]]  # of the inverse Hessian: all that is not held at an edge
    inverse_hessian: Floats


def read_estimates(mode: Mode) -> Estimates:
    target, point, root = mode.target, mode.peak.point, mode.peak.root
    design, positions = target.parameters.spec.design, target.transform.positions
    coefficients, sds = {}, {}
    slopes: dict[tuple[str, str], Floats] = {}  # how each moves along the columns of root
    for dpar, coordinates in target.parameters.coordinates.items():
        place = positions.get(f"z_{dpar}", slice(0))
        coefficients[dpar] = coordinates.coefficients(point[place])
        labels = [(dpar, name) for name in design.fixed[dpar].names]
        slopes.update(zip(labels, coordinates.basis @ root[place], strict=True))
    steps = 1e-5 / np.maximum(np.abs(root).max(axis=0, initial=0), 1)
    nearby = np.vstack([point, point + (root * steps).T, point - (root * steps).T])
    scales = target.parameters.scales
    values = Density(target.transform).outputs(nearby, [s.name for s in scales.values()])
    for name, scale in scales.items():
        value = values[scale.name][:, 0]
        if not value.all():
            raise FitError(f"The mode of {name!r} is too near 0 to compute. Narrow its prior.")
        ahead, behind = np.log(value[1:]).reshape(2, -1)
        if name in design.fixed:
            coefficients[name], label = np.log(value[:1]), (name, design.fixed[name].names[0])
        else:
            at_zero = name in mode.edges and value[0] < _VANISHED * scale.unit
            sds[name], label = 0.0 if at_zero else float(value[0]), ("log_sd", name)
        if name not in mode.edges:
            slopes[label] = (ahead - behind) / (2 * steps)
    factor = np.array(list(slopes.values())).reshape(len(slopes), root.shape[1])
    return Estimates(coefficients, sds, list(slopes), factor @ factor.T)


def conditional_effects(mode: Mode) -> tuple[Floats, Floats]:
    """Each group's most probable effect, and the SD from its curvature, given the estimates."""
    program = mode.target.effects_program(mode.rung)
    found = Density(program).outputs(mode.peak.point[None], ["effect_mode", "effect_sd"])
    return found["effect_mode"][0], found["effect_sd"][0]
