"""Checking numerical integration against a finer rule, where the posterior lies."""

from collections.abc import Sequence

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density
from pystanslab.numerics.newton import Peak
from pystanslab.runtime.progress import Progress
from pystanslab.targets.marginal import Marginal
from pystanslab.targets.parallel import require_memory
from pystanslab.targets.target import Target

_CHECKED_DRAWS = 40


class Densities:
    """A target's density under each integration rule, built when first needed."""

    def __init__(self, target: Target, progress: Progress) -> None:
        self.target, self._progress = target, progress
        self._densities: dict[int, Density] = {}

    def density(self, refinement: int) -> Density:
        if refinement not in self._densities:
            require_memory([self.target], refinement)
            self._densities[refinement] = Density(self.target.program(refinement), self._progress)
        return self._densities[refinement]

    def marginal(self, refinement: int) -> Marginal:
        return Marginal(self.density(refinement), self.target.transform.dimension)

    def release(self) -> None:
        self._densities.clear()

    def error(self, refinement: int, draws: Floats) -> float:
        """The mean absolute error of the log density over these draws, which bounds its bias."""
        reference = self.target.integrator.reference_refinement(refinement)
        if reference is None:
            return 0.0
        points, weights = self._representatives(draws)
        with np.errstate(invalid="ignore"):
            errors = self.density(reference).values(points) - self.density(refinement).values(
                points
            )
        return float(weights @ np.nan_to_num(np.abs(errors), nan=1e3, posinf=1e3))

    def sufficient_refinement(self, refinement: int, draws: Floats, tolerance: float) -> int:
        """The first refinement from this one on that meets the tolerance, or else the finest."""
        while (
            self.target.integrator.can_refine(refinement)
            and self.error(refinement, draws) > tolerance
        ):
            self._densities.pop(refinement, None)
            refinement += 1
        return refinement

    def refinement_for(self, refinement: int, peak: Peak | None, tolerance: float) -> int:
        """Check the rule at one mode, before a whole search is spent on too coarse a rule."""
        return (
            self.sufficient_refinement(refinement, peak.point[None], tolerance)
            if peak
            else refinement
        )

    def refinement_to_rank(
        self, refinement: int, peaks: Sequence[Peak], margin: float, tolerance: float
    ) -> int:
        """A refinement that is accurate at each peak that might be within `margin` of the best."""
        best = max(peak.value for peak in peaks)
        rivals = [
            peak.point[None]
            for peak in peaks
            if peak.value + 3 * self.error(refinement, peak.point[None]) > best - margin
        ]
        for rival in rivals:
            refinement = self.sufficient_refinement(refinement, rival, tolerance)
        return refinement

    def _representatives(self, draws: Floats) -> tuple[Floats, Floats]:
        """A weighted subset of the draws, densest at large SDs, where integration is hardest."""
        if not draws.shape[1]:
            return draws[:1], np.ones(1)
        largest = draws[:, self.target.sd_axes].max(axis=1, initial=-np.inf)
        present = np.sum(
            [self.target.has(c, draws) for c in self.target.submodel.components], axis=0
        )
        ordered = draws[np.lexsort([-largest, -present])]
        edges = np.unique((np.linspace(0, 1, _CHECKED_DRAWS + 1) ** 2 * len(draws)).astype(int))
        return ordered[(edges[:-1] + edges[1:]) // 2], np.diff(edges) / len(draws)
