"""A mode in the user's terms: coefficients, SDs, correlations and curvature."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.errors import FitError
from pystanslab.fitting.boundary import SINGULAR
from pystanslab.fitting.mode import Mode


@dataclass(frozen=True)
class Estimates:
    coefficients: dict[str, Floats]  # by dpar, on the link scale
    sds: dict[str, float]
    correlations: dict[tuple[str, str], float]  # NaN if either SD is 0
    singular: list[tuple[str, ...]]  # the components of each singular correlation matrix
    labels: list[tuple[str, str]]  # the rows of the inverse Hessian, omitting scales at an edge
    inverse_hessian: Floats


def read_estimates(mode: Mode) -> Estimates:
    target, point, root = mode.target, mode.peak.point, mode.peak.root
    design, positions = target.parameters.spec.design, target.transform.positions
    coefficients, sds = {}, {}
    slopes: dict[tuple[str, str], Floats] = {}  # derivatives along the columns of root
    for dpar, coordinates in target.parameters.coordinates.items():
        place = positions.get(f"z_{dpar}", slice(0))
        coefficients[dpar] = coordinates.coefficients(point[place])
        labels = [(dpar, name) for name in design.fixed[dpar].names]
        slopes.update(zip(labels, coordinates.basis @ root[place], strict=True))
    steps = 1e-5 / np.maximum(np.abs(root).max(axis=0, initial=0), 1)
    nearby = np.vstack([point, point + (root * steps).T, point - (root * steps).T])
    scales = target.parameters.scales
    blocks = target.parameters.correlations
    names = [each.name for each in scales.values()] + [each.name for each in blocks]
    values = Density(target.transform).outputs(nearby, names)
    for name, scale in scales.items():
        value = values[scale.name][:, 0]
        if not value.all():
            raise FitError(f"The mode of {name!r} is too near 0 to compute. Narrow its prior.")
        ahead, behind = np.log(value[1:]).reshape(2, -1)
        if name in design.fixed:
            coefficients[name], label = np.log(value[:1]), (name, design.fixed[name].names[0])
        else:
            sds[name], label = 0.0 if name in mode.zeros else float(value[0]), ("log_sd", name)
        if name not in mode.edges:
            slopes[label] = (ahead - behind) / (2 * steps)
    factor = np.array(list(slopes.values())).reshape(len(slopes), root.shape[1])
    correlations, singular = {}, []
    for block in blocks:
        matrix = values[block.name][0].reshape(block.size, block.size).clip(-1, 1)
        for (i, one), (j, other) in itertools.combinations(enumerate(block.components), 2):
            correlations[one, other] = float(matrix[i, j]) if sds[one] and sds[other] else math.nan
        if np.linalg.eigvalsh(matrix)[0] < SINGULAR:
            singular.append(block.components)
    return Estimates(coefficients, sds, correlations, singular, list(slopes), factor @ factor.T)
