"""Checking numerical integration against a finer rule, where the posterior lies."""

from collections.abc import Sequence

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.evidence.newton import Peak
from pystanslab.inference.marginal import Marginal
from pystanslab.inference.parallel import require_memory
from pystanslab.inference.targets import Target
from pystanslab.progress import Progress

_CHECKED_DRAWS = 40


class Ladder:
    """One target's densities at each rung of accuracy, built when first needed."""

    def __init__(self, target: Target, progress: Progress) -> None:
        self.target, self._progress = target, progress
        self._densities: dict[int, Density] = {}

    def density(self, rung: int) -> Density:
        if rung not in self._densities:
            require_memory([self.target], rung)
            self._densities[rung] = Density(self.target.program(rung), self._progress)
        return self._densities[rung]

    def marginal(self, rung: int) -> Marginal:
        return Marginal(self.density(rung), self.target.transform.dimension)

    def release(self) -> None:
        self._densities.clear()

    def error(self, rung: int, draws: Floats) -> float:
        """The mean absolute error of the log density over these draws, which bounds its bias."""
        reference = self.target.likelihood.reference_rung(rung)
        if reference is None:
            return 0.0
        points, weights = self._representatives(draws)
        with np.errstate(invalid="ignore"):
            errors = self.density(reference).values(points) - self.density(rung).values(points)
        return float(weights @ np.nan_to_num(np.abs(errors), nan=1e3, posinf=1e3))

    def sufficient_rung(self, rung: int, draws: Floats, tolerance: float) -> int:
        """The first from `rung` on that is within the tolerance, or else the last there is."""
        while self.target.likelihood.can_refine(rung) and self.error(rung, draws) > tolerance:
            self._densities.pop(rung, None)
            rung += 1
        return rung

    def rung_for(self, rung: int, peak: Peak | None, tolerance: float) -> int:
        """One climb often shows that a rung will not do, before a whole search is spent on it."""
        return self.sufficient_rung(rung, peak.point[None], tolerance) if peak else rung

    def rung_to_rank(
        self, rung: int, peaks: Sequence[Peak], margin: float, tolerance: float
    ) -> int:
        """A rung that is accurate at each peak that might be within `margin` of the best."""
        best = max(peak.value for peak in peaks)
        rivals = [
            peak.point[None]
            for peak in peaks
            if peak.value + 3 * self.error(rung, peak.point[None]) > best - margin
        ]
        for rival in rivals:
            rung = self.sufficient_rung(rung, rival, tolerance)
        return rung

    def _representatives(self, draws: Floats) -> tuple[Floats, Floats]:
        """Integration is at its worst where an SD is large, so look most closely there."""
        if not draws.shape[1]:
            return draws[:1], np.ones(1)
        largest = draws[:, self.target.sd_axes].max(axis=1, initial=-np.inf)
        present = np.sum(
            [self.target.has(c, draws) for c in self.target.submodel.components], axis=0
        )
        ordered = draws[np.lexsort([-largest, -present])]
        edges = np.unique((np.linspace(0, 1, _CHECKED_DRAWS + 1) ** 2 * len(draws)).astype(int))
        return ordered[(edges[:-1] + edges[1:]) // 2], np.diff(edges) / len(draws)
