"""The statistics of a predictive check. Each takes a row for each data set."""

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.assessment.response import RowDistribution
from pystanslab.assessment.serial import SerialCorrelation
from pystanslab.design.build import Design
from pystanslab.design.components import Component, by_grouping, effects_matrix

_TINY = 1e-300


class Statistics:
    def __init__(self, design: Design) -> None:
        self._design, response = design, design.response
        weights = response.trials if response.se is None else response.se**-2.0
        self._roots = np.sqrt(weights / weights.mean())
        self._basis = np.linalg.qr(design.fixed["mu"].matrix * self._roots[:, None])[0]
        self._has_counts = design.family.support == "counts" or response.trials.max() > 1
        self._patterns = [
            _Pattern(each, self._roots, centred=any(other.is_intercept for other in members))
            for members in by_grouping(design.components).values()
            for each in members
        ]
        self._series = [
            SerialCorrelation(design, members, self._roots)
            for members in by_grouping(design.components).values()
        ]

    def of_data(self, values: Floats) -> dict[str, Floats]:
        """From the response alone, mostly through its least-squares residuals on the link scale."""
        design = self._design
        left = (self._on_link_scale(values) - design.fixed["mu"].offset) * self._roots
        left -= (left @ self._basis) @ self._basis.T
        found = {
            "mean": values.sum(axis=1) / design.response.trials.sum(),
            "residual SD": np.sqrt(np.mean(left**2, axis=1)),
        }
        if self._has_counts:
            found["share of zeros"] = np.mean(values[:, self._roots > 0] == 0, axis=1)
        for pattern in self._patterns:
            found |= pattern.statistics(left)
        return found

    def given_fit(self, values: Floats, response: RowDistribution) -> dict[str, Floats]:
        """From each draw's own residuals, so they differ by draw for the observed data too."""
        residuals = response.residuals(values)
        found = self._of_errors(values, residuals, response)
        for each in self._series:
            found |= each.statistics(residuals)
        return found

    def _of_errors(
        self, values: Floats, residuals: Floats, response: RowDistribution
    ) -> dict[str, Floats]:
        if self._has_counts:
            return {"overdispersion": np.mean(residuals[:, self._roots > 0] ** 2, axis=1)}
        if self._design.family.is_count:
            return {}
        errors = (self._on_link_scale(values) - response.eta) / response.scale
        known = self._design.response.se is not None
        found = {"overdispersion": np.mean(errors**2, axis=1)} if known else {}
        if errors.shape[1] < 4:
            return found
        errors -= errors.mean(axis=1, keepdims=True)
        errors /= np.maximum(errors.std(axis=1, keepdims=True), _TINY)
        squares = errors**2
        return found | {
            "skewness": np.mean(squares * errors, axis=1),
            "kurtosis": np.mean(squares**2, axis=1),
        }

    def _on_link_scale(self, values: Floats) -> Floats:
        design = self._design
        if design.link.name == "identity":
            return values
        if design.family.is_count:
            return design.link.rough(values, design.response.trials)
        return design.link.apply(
            values.clip(_TINY, 1 - 1e-16 if design.family.support == "unit" else None)
        )


class _Pattern:
    """What one component would add to the residuals."""

    def __init__(self, component: Component, roots: Floats, *, centred: bool) -> None:
        self._component, grouping, column = component, component.grouping, component.values
        if centred and not component.is_intercept:  # or the slopes would echo the intercepts
            means = grouping.sums(column * roots**2) / np.maximum(grouping.sums(roots**2), _TINY)
            within = column - means[grouping.codes]
            column = within if np.abs(within).max() > 1e-9 * np.abs(column).max() else column
        self._column = column * roots
        self._sums = effects_matrix([component]).copy()
        self._sums.data = self._column
        self._lengths = grouping.sums(self._column**2)
        self._own = self._column**2 * grouping.variances[grouping.codes]
        related, lengths = grouping.relatedness, self._lengths
        squares = lengths @ lengths if related is None else lengths @ related**2 @ lengths
        pairs = squares - self._own @ self._own
        self._pairs = pairs if pairs > 1e-9 * squares else 0  # of distinct rows

    def statistics(self, residuals: Floats) -> dict[str, Floats]:
        component, lengths, sums = self._component, self._lengths, residuals @ self._sums
        spread = np.sqrt(sums**2 @ (1 / np.where(lengths > 0, lengths, np.inf)) / lengths.sum())
        if not component.is_intercept:
            return {f"spread of slopes: {component.name}": spread}
        name, related = component.grouping.name, component.grouping.relatedness
        found = {f"spread of group means: {name}": spread}
        if self._pairs:
            # The regression of each pair's product on its covariance pattern.
            products = np.sum(sums * (sums if related is None else sums @ related), axis=1)
            slope = (products - residuals**2 @ self._own) / self._pairs
            kind = "within-group correlation" if related is None else "correlation of relatives"
            variance = np.maximum(np.mean(residuals**2, axis=1), _TINY)
            found[f"{kind}: {name}"] = slope * self._own.mean() / variance
        return found
