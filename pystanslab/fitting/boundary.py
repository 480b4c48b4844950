"""The boundary of the parameter space, where some scales are at an end of their range.

Such an end is called an edge. A log scale cannot reach it, so the coordinate ±EDGE stands for it.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.codegen.correlations import Correlation
from pystanslab.codegen.scales import EDGE
from pystanslab.engines.density import Density
from pystanslab.targets.target import Target

SINGULAR = 1e-9  # a correlation matrix with a smaller eigenvalue counts as singular
# At this many SDs of the link's latent variable, a group's likelihood is almost a step function.
_LARGEST_SD = 10.0

InwardPath = Callable[[float], Floats]


class Boundary:
    def __init__(self, target: Target) -> None:
        self._target, self._scales = target, target.parameters.scales
        self.axis = {name: target.axes([each.parameter])[0] for name, each in self._scales.items()}

    @functools.cached_property
    def _transform(self) -> Density:
        return Density(self._target.transform)

    def held(self, point: Floats) -> list[str]:
        """The scales that lie at an edge."""
        return [
            name
            for name, axis in self.axis.items()
            if np.clip(point[axis], -EDGE, EDGE) in self._scales[name].edges
        ]

    def zeros(self, point: Floats) -> list[str]:
        return [
            name for name in self.held(point) if self._scales[name].is_zero(point[self.axis[name]])
        ]

    def free_axes(self, point: Floats) -> list[int]:
        """The axes to optimise: all but the held scales, and the correlations of SDs at zero."""
        fixed, zeros = [self.axis[name] for name in self.held(point)], self.zeros(point)
        for each in self._target.parameters.correlations:
            gone = np.isin(each.components, zeros)
            rows, columns = each.entries
            fixed += np.array(self._target.axes([each.parameter]))[
                gone[rows] | gone[columns]
            ].tolist()
        return [axis for axis in range(len(point)) if axis not in fixed]

    def edges(self, point: Floats) -> Iterator[tuple[str, float]]:
        """Each edge of each scale that is still free at this point."""
        held = self.held(point)
        for name, scale in self._scales.items():
            yield from ((name, edge) for edge in scale.edges if name not in held)

    def moved(self, point: Floats, name: str, position: float) -> Floats:
        return self.tidied(self._target.place({self._scales[name].parameter: position}, point))

    def tidied(self, point: Floats) -> Floats:
        """The same covariances in canonical coordinates, so that points can be compared."""
        point = point.copy()
        for name in self.held(point):
            point[self.axis[name]] = np.clip(point[self.axis[name]], -EDGE, EDGE)
        values = {each.parameter: each.position(x) for each, x in self._correlations(point)}
        return self._target.place(values, point)

    def _correlations(self, point: Floats) -> Iterator[tuple[Correlation, Floats]]:
        """Each matrix, with zeros for a component whose SD is zero."""
        for each in self._target.parameters.correlations:
            kept = ~np.isin(each.components, self.zeros(point))
            matrix = self._transform.outputs([point], [each.name])[each.name].reshape(each.size, -1)
            yield each, np.where(np.outer(kept, kept), matrix, np.eye(each.size))

    def off_the_edges(self, point: Floats) -> Iterator[Floats]:
        """Starts just inside the boundary, which is optimal only if none of them does better."""
        return (path(share) for path in self._paths_off_edges(point) for share in (0.05, 0.001))

    def paths_inside(self, point: Floats) -> Iterator[InwardPath]:
        """Paths inwards from each edge and each singular correlation matrix.

        A path takes a fraction of a long step, and returns the point reached.
        """

        def shrunk(each: Correlation, matrix: Floats, share: float) -> Floats:
            moved = (1 - share) * matrix + share * np.eye(each.size)
            return self._target.place({each.parameter: each.position(moved)}, point)

        yield from self._paths_off_edges(point)
        for each, matrix in self._correlations(point):
            if np.linalg.eigvalsh(matrix)[0] < SINGULAR:
                yield functools.partial(shrunk, each, matrix)

    def _paths_off_edges(self, point: Floats) -> Iterator[InwardPath]:
        def raised(names: list[str], share: float) -> Floats:
            scales = [self._scales[name] for name in names]
            values = {each.parameter: each.position_of(share * each.unit) for each in scales}
            return self._target.place(values, point)

        held = self.held(point)
        together = [
            [name for name in each.components if name in held]
            for each in self._target.parameters.correlations
        ]
        for names in [*([name] for name in held), *(names for names in together if len(names) > 1)]:
            yield functools.partial(raised, names)

    def nearest_singular(self, point: Floats) -> Iterator[Floats]:
        """For each correlation matrix, the point with its least eigenvalue at zero."""
        for each, matrix in self._correlations(point):
            levels, axes = np.linalg.eigh(matrix)
            if levels[0] < 0.5:
                reduced = matrix - levels[0] * np.outer(axes[:, 0], axes[:, 0])
                yield self._target.place({each.parameter: each.position(reduced)}, point)

    def scaled(self, point: Floats, factor: float) -> Floats:
        """Multiply the mean's coefficients, and the SDs that have no prior, by `factor`."""
        mean, axes = self._target.parameters.coordinates["mu"], self._target.axes(["z_mu"])
        moved = self._target.place(
            {"z_mu": mean.position(factor * mean.coefficients(point[axes]))}, point
        )
        moved[[self.axis[name] for name in self._target.spec.defaulted]] += math.log(factor)
        return self.tidied(moved)

    def excess(self, point: Floats) -> float:
        """The total SD of the effects with no prior, over the most that counts can determine."""
        spec, scales = self._target.spec, self._scales
        if not spec.design.family.is_count:
            return 0.0
        found = self._transform.outputs([point], [each.name for each in scales.values()])
        names = [each.name for each in spec.design.components]
        sds = np.array([found[scales[x].name].item() * (x in spec.defaulted) for x in names])
        covariance = np.diag(sds**2)
        for each, matrix in self._correlations(point):
            at = [names.index(name) for name in each.components]
            covariance[np.ix_(at, at)] = matrix * np.outer(sds[at], sds[at])
        variance = abs(np.sum(covariance * self._mean_products))
        return math.sqrt(variance / spec.design.link.latent_variance) / _LARGEST_SD

    @functools.cached_property
    def _mean_products(self) -> Floats:
        columns = np.array(
            [
                each.values * np.sqrt(each.grouping.variances[each.grouping.codes])
                for each in self._target.spec.design.components
            ]
        )
        return columns @ columns.T / columns.shape[1]
