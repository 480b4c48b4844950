"""Draws of the parameters on the user's scales, which no choice of coordinates affects."""

from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.design.components import correlated_pairs
from pystanslab.engines.density import Density
from pystanslab.runtime.progress import Progress
from pystanslab.spec.coding import convert, covariances
from pystanslab.spec.resolve import Coefficient, Spec
from pystanslab.targets.target import Target


@dataclass(frozen=True)
class Values:
    """Each array has a row for each draw. What a draw's hypothesis lacks is exactly zero."""

    coefficients: dict[str, Floats]  # by dpar; a constant dispersion's is its log
    sds: Floats  # by component
    correlations: Floats  # by correlated pair
    included: Bools  # by tested term

    def __getitem__(self, chosen: Bools) -> "Values":
        coefficients = {dpar: each[chosen] for dpar, each in self.coefficients.items()}
        return Values(
            coefficients, self.sds[chosen], self.correlations[chosen], self.included[chosen]
        )

    def has(self, spec: Spec, part: str | Coefficient) -> Bools:
        owners = [part in each.parts for each in spec.tested.values()]
        return np.logical_and.reduce(self.included[:, np.array(owners, dtype=bool)], axis=1)

    def as_priors_describe(self, spec: Spec) -> "Values":
        """The same draws, with each correlated term in the coding that its priors refer to."""
        sds, correlations = convert(
            spec.design, spec.codings, self.sds, self.correlations, to_formula=False
        )
        return replace(self, sds=sds, correlations=correlations)


def read_values(target: Target, points: Floats, progress: Progress) -> Values:
    parameters, design = target.parameters, target.spec.design
    names = [each.name for each in parameters.scales.values()]
    names += [each.name for each in parameters.correlations]
    found = Density(target.transform, progress).outputs(
        points, [*(f"b_{dpar}" for dpar in design.fixed), *names]
    )
    coefficients = {
        dpar: np.zeros((len(points), len(each.names))) for dpar, each in design.fixed.items()
    }
    for dpar, values in coefficients.items():
        if dpar in parameters.scales:
            values[:] = np.log(found[dpar])
        else:
            kept = np.isin(design.fixed[dpar].names, parameters.coordinates[dpar].names)
            values[:, kept] = found[f"b_{dpar}"]
    sds = np.zeros((len(points), len(design.components)))
    for column, each in enumerate(design.components):
        if each.name in parameters.scales:
            sds[:, column] = found[parameters.scales[each.name].name][:, 0]
    pairs = [(a.name, b.name) for a, b in correlated_pairs(design.components)]
    correlations = np.zeros((len(points), len(pairs)))
    for block in parameters.correlations:
        for row, column in zip(*block.entries, strict=True):
            pair = block.components[column], block.components[row]
            correlations[:, pairs.index(pair)] = found[block.name][:, row * block.size + column]
    sds, correlations = convert(design, target.spec.codings, sds, correlations, to_formula=True)
    included = [target.has(each.first, points) for each in target.spec.tested.values()]
    return Values(
        coefficients, sds, correlations, np.array(included, dtype=bool).reshape(-1, len(points)).T
    )


def place_values(target: Target, values: Values) -> Floats:
    """The unconstrained points of these draws, for a target with their components and no priors."""
    design, parameters = target.spec.design, target.parameters
    names = [each.name for each in design.components]
    points = np.empty((len(values.sds), target.transform.dimension))
    for dpar, each in parameters.coordinates.items():
        points[:, target.axes([f"z_{dpar}"])] = [
            each.position(x) for x in values.coefficients[dpar]
        ]
    for name, scale in parameters.scales.items():
        sds = values.sds[:, names.index(name)]
        points[:, target.axes([scale.parameter])] = [[scale.position_of(sd)] for sd in sds]
    for block in parameters.correlations:
        members = design.components_among(block.components)
        matrices = covariances(design, members, np.ones_like(values.sds), values.correlations)
        points[:, target.axes([block.parameter])] = [block.position(x) for x in matrices]
    return points
