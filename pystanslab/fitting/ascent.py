"""Maximising an objective whose scales can lie on the boundary of their ranges."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.engines.engine import Optimiser
from pystanslab.errors import FitError
from pystanslab.fitting.boundary import Boundary
from pystanslab.numerics.newton import Peak, Spot, climb
from pystanslab.targets.starts import Starts
from pystanslab.targets.target import Target

_TOLERANCE, _ROUGH = 1e-13, 1e-5  # final and first-pass squared distances to the maximum, in SDs
# Differences in the objective that count as ties: between two maxima, between a point and the
# boundary beside it, and between a maximum and a search that has not converged.
_EXACT_TIE, _EDGE_TIE, _DRIFT_TIE = 1e-9, 1e-7, 1e-4
_ROUNDS, _ITERATIONS_A_ROUND = 50, 6
_WELL_KNOWN = 0.25  # a log SD with a smaller standard error is far from its boundary
_FLAT = 1e3  # a log scale with this standard error lies where the objective is flat
# On the log scale, the objective may be flat beyond plus or minus the first, and an SD below the
# second is tried at zero.
_FAR_OUT, _SMALL = 4.0, -1.0
MARGIN = 2.0  # a peak this near the best is worth a closer look


@dataclass
class Ascent:
    """Maximises from each start by Newton steps, after CmdStan's L-BFGS for the first start.

    A scale that starts on the boundary stays there, and one that tends towards it is put on it.
    """

    target: Target
    density: Density
    optimise: Optimiser | None
    boundary: Boundary
    finished: list[Peak] = field(default_factory=list)

    def __call__(self, start: Floats) -> Peak | None:
        if not math.isfinite(self.density.value(start)):
            return None
        free, point = self.boundary.free_axes(start), start.copy()
        log_axes = [axis for axis in self.target.log_axes if axis in free]
        if self.optimise and free and not self.finished:
            point[free] = self.optimise(start)[free]
            # L-BFGS can stop where an SD is so small that the objective is flat, so move back from
            # there.
            bound = np.maximum(np.abs(start[log_axes]), _FAR_OUT)
            point[log_axes] = np.clip(point[log_axes], -bound, bound)
        return self._climb(point, free)

    def _climb(self, start: Floats, free: list[int]) -> Peak | None:
        guide = self._guide(free)
        rough = climb(
            self.density.value_and_gradient,
            start,
            np.eye(len(start))[:, free] if guide is None else guide,
            [axis for axis in self.target.log_axes if axis in free],
            tolerance=_ROUGH,
            guided=guide is not None,
            is_known=self._nears_known_peak,
            is_enough=lambda spot: self._with_sd_at_zero(spot) is not None,
        )
        if rough is None:
            return None
        point = self.boundary.tidied(rough.point)
        on_edge = self._with_sd_at_zero(Spot(point, *self.density.value_and_gradient(point)))
        if on_edge is not None:
            return self._climb(on_edge, self.boundary.free_axes(on_edge))
        if any(self._is_known(point, rough.value, peak) for peak in self.finished):
            return None
        is_sound = is_settled(self.target, rough) and np.array_equal(point, rough.point)
        if is_sound and any(peak.value > rough.value + 2 * MARGIN for peak in self.finished):
            peak: Peak | None = rough
        else:
            peak = self._finish(point, rough.root if is_sound else None)
        if peak:
            self.finished.append(peak)
        return peak

    def _guide(self, free: list[int]) -> Floats | None:
        """The best peak's curvature along these axes, if it has them all."""
        settled = [peak for peak in self.finished if is_settled(self.target, peak)]
        best = max(settled, key=self.rank, default=None)
        if best is None or not set(free) <= set(self.boundary.free_axes(best.point)):
            return None
        return best.root_along(free)

    def _with_sd_at_zero(self, spot: Spot) -> Floats | None:
        """The point with a small SD set to zero, if the objective rises linearly in the variance.

        Newton steps in the log SD would never reach zero. Under a linear rise, the gain from going
        there is minus half the gradient in the log SD.
        """
        for name, edge in self.boundary.edges(spot.point):
            predicted_gain = -spot.gradient[axis := self.boundary.axis[name]] / 2
            if edge < 0 < predicted_gain and spot.point[axis] < _SMALL:
                on_edge = self.boundary.moved(spot.point, name, edge)
                if (
                    abs(self.density.value(on_edge) - spot.value - predicted_gain)
                    < predicted_gain / 4
                ):
                    return on_edge
        return None

    def _nears_known_peak(self, spot: Spot) -> bool:
        return any(
            peak.attracts(spot) and self._is_known(spot.point, spot.value, peak)
            for peak in self.finished
        )

    def _is_known(self, point: Floats, value: float, peak: Peak) -> bool:
        same_boundary = self.boundary.held(point) == self.boundary.held(peak.point)
        reach = np.full(len(point), 0.05)
        reach[self.target.axes(["z_mu"])] = 0.5  # z_mu is measured in standard errors
        near = same_boundary and value <= peak.value and (np.abs(point - peak.point) < reach).all()
        return bool(near) and is_settled(self.target, peak)

    def _finish(self, point: Floats, guide: Floats | None = None) -> Peak | None:
        peak, free = None, self.boundary.free_axes(point)
        directions = np.eye(len(point))[:, free] if guide is None else guide
        for _ in range(_ROUNDS):
            log_axes = [axis for axis in self.target.log_axes if directions[axis].any()]
            peak = climb(
                self.density.value_and_gradient,
                point,
                directions,
                log_axes,
                tolerance=_TOLERANCE,
                iterations=_ITERATIONS_A_ROUND,
                central=True,
                guided=guide is not None,
            )
            if peak is None or is_settled(self.target, peak):
                break
            if (on_edge := self._edge_as_good(peak)) is not None:
                return self._finish(on_edge)
            if np.array_equal(peak.point, point):
                break
            point, directions = peak.point, peak.root
        return peak

    def _edge_as_good(self, peak: Peak) -> Floats | None:
        if any(
            peak.root[self.boundary.axis[name]].any() for name in self.boundary.held(peak.point)
        ):
            return self.boundary.tidied(peak.point)  # a free scale has passed the boundary
        for name, edge in self.boundary.edges(peak.point):
            if peak.point[self.boundary.axis[name]] * np.sign(edge) > _FAR_OUT:
                on_edge = self.boundary.moved(peak.point, name, edge)
                if self.density.value(on_edge) > peak.value - _EDGE_TIE:
                    return on_edge
        return None

    def rank(self, peak: Peak) -> float:
        """The value, with ties broken in favour of converged maxima and then of the boundary."""
        edges = len(self.boundary.held(peak.point))
        return peak.value + _DRIFT_TIE * is_settled(self.target, peak) + _EXACT_TIE * edges

    def neighbours(self, peak: Peak) -> Iterator[Floats]:
        """Starts that release scales from the boundary, or put one more scale on it.

        With more than two scales, one that is well determined is not tried on the boundary.
        """
        yield from self.boundary.off_the_edges(peak.point)
        spreads = np.linalg.norm(peak.root, axis=1)
        for name, edge in self.boundary.edges(peak.point):
            if len(self.boundary.axis) <= 2 or spreads[self.boundary.axis[name]] > _WELL_KNOWN:
                yield self.boundary.moved(peak.point, name, edge)


def search_peaks(ascent: Ascent, starts: Starts) -> list[Peak]:
    """The maxima, best first. The search ends once no neighbour of the best does better."""
    points: Iterable[Floats] = starts.first[len(ascent.finished) :]
    best = -math.inf
    while True:
        starts.search(ascent, points, ascent.rank, MARGIN, known=ascent.finished)
        peaks = sorted(ascent.finished, key=ascent.rank, reverse=True)
        if not peaks:
            raise FitError(
                "The objective is not finite at any starting point. Check that the priors and any "
                "offset are on the scale of the data."
            )
        if ascent.rank(peaks[0]) <= best + _EXACT_TIE / 2:
            return peaks
        points, best = ascent.neighbours(peaks[0]), ascent.rank(peaks[0])


def is_settled(target: Target, peak: Peak) -> bool:
    """Whether this is a true maximum: in a flat region the gradient vanishes too."""
    dispersions = target.axes(f"z_{dpar}" for dpar in target.spec.design.dispersions)
    spreads = np.linalg.norm(peak.root, axis=1)
    return peak.converged and bool(
        np.all(np.r_[spreads[target.log_axes], spreads[dispersions]] < _FLAT)
    )
