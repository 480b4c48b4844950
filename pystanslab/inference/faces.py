"""Faces of the parameter space, where some scales are held at an end of their range.

A log scale can only approach zero, so a point there has the coordinate ±EDGE.
"""

import functools
from collections.abc import Iterator

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.inference.targets import Target
from pystanslab.program.scales import EDGE


class Faces:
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
        """A component whose SD is zero has no correlations."""
        fixed, zeros = [self.axis[name] for name in self.held(point)], self.zeros(point)
        for each in self._target.parameters.correlations:
            gone = np.isin(each.components, zeros)
            rows, columns = each.entries
            fixed += np.array(self._target.axes([each.parameter]))[
                gone[rows] | gone[columns]
            ].tolist()
        return [axis for axis in range(len(point)) if axis not in fixed]

    def edges(self, point: Floats) -> Iterator[tuple[str, float]]:
        """Those that the point is not yet on."""
        held = self.held(point)
        for name, scale in self._scales.items():
            yield from ((name, edge) for edge in scale.edges if name not in held)

    def moved(self, point: Floats, name: str, position: float) -> Floats:
        return self.tidied(self._target.place({self._scales[name].parameter: position}, point))

    def tidied(self, point: Floats) -> Floats:
        """The same covariances in their plainest coordinates."""
        point = point.copy()
        for name in self.held(point):
            point[self.axis[name]] = np.clip(point[self.axis[name]], -EDGE, EDGE)
        correlations, zeros = self._target.parameters.correlations, self.zeros(point)
        if not correlations:
            return point
        found, values = self._transform.outputs([point], [each.name for each in correlations]), {}
        for each in correlations:
            kept = ~np.isin(each.components, zeros)
            matrix = found[each.name].reshape(each.size, each.size)
            values[each.parameter] = each.position(
                np.where(np.outer(kept, kept), matrix, np.eye(each.size))
            )
        return self._target.place(values, point)

    def off_the_edges(self, point: Floats) -> Iterator[Floats]:
        """An edge is the optimum only if no small value of the scale does better."""
        held = self.held(point)
        together = [
            [name for name in each.components if name in held]
            for each in self._target.parameters.correlations
        ]
        for names in [*([name] for name in held), *(names for names in together if len(names) > 1)]:
            for multiple in (0.05, 0.001):
                scales = [self._scales[name] for name in names]
                values = {each.parameter: each.position_of(multiple * each.unit) for each in scales}
                yield self._target.place(values, point)
