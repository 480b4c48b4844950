"""Least squares with the group effects as fixed effects, under a small ridge penalty."""

from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats, qr_factor
from pystanslab.design.components import Components, by_grouping, column_matrix
from pystanslab.design.groupings import Grouping

_SWEEPS = 5


class GroupFit:
    """A weighted regression on some components' columns, within each group of one factor."""

    def __init__(
        self, grouping: Grouping, components: Components, weights: Floats, ridge: float
    ) -> None:
        self.components, self._grouping, self._weights = components, grouping, weights
        columns = column_matrix(components)
        # Whiten the columns, so that the ridge penalty does not depend on the origin or units of a
        # slope.
        scaled = columns * np.sqrt(weights / weights.sum())[:, None]
        sizes = np.linalg.norm(scaled, axis=0)
        guarded = np.vstack([scaled / sizes, 1e-9 * np.eye(len(components))])
        self.whitener = np.linalg.inv(qr_factor(guarded)) / sizes[:, None]
        self._columns = columns @ self.whitener
        self._totals = grouping.sums(weights)
        products = self._products(self._columns)
        products += (ridge * self._totals + 1e-300)[:, None, None] * np.eye(len(components))
        self._inverses = np.linalg.inv(products)

    def _products(self, values: Floats) -> Floats:
        sums = [self._grouping.sums((self._weights * z)[:, None] * values) for z in self._columns.T]
        return np.stack(sums, axis=1)

    def fit(self, values: Floats) -> tuple[Floats, Floats]:
        """For each column of `values`, the whitened effects and the fitted values."""
        effects = self._inverses @ self._products(values)
        codes = self._grouping.codes
        fitted = sum(z[:, None] * effects[codes, k] for k, z in enumerate(self._columns.T))
        return effects, np.asarray(fitted)

    def covariance(self, effects: Floats, floor: float) -> Floats:
        """The covariance of the groups' effects, plus floor² in every whitened direction."""
        whitened = (effects.T * self._totals) @ effects / self._totals.sum()
        return self.whitener @ (whitened + floor**2 * np.eye(len(whitened))) @ self.whitener.T


@dataclass(frozen=True)
class Backfit:
    left_over: Floats
    effects: dict[GroupFit, Floats]  # each by group, component and column of the values


def group_fits(components: Components, weights: Floats, ridge: float) -> list[GroupFit]:
    """Coarse factors come first, so that those nested in them take only what is left."""
    factors = sorted(by_grouping(components).items(), key=lambda item: item[0].size)
    return [GroupFit(grouping, members, weights, ridge) for grouping, members in factors]


def backfit(fits: list[GroupFit], values: Floats) -> Backfit:
    """Take the group effects out of each column, by backfitting."""
    fitted: dict[GroupFit, Floats] = {}
    effects = {}
    for _ in range(_SWEEPS if len(fits) > 1 else 1):
        for each in fits:
            values = values + fitted.get(each, 0)
            effects[each], fitted[each] = each.fit(values)
            values = values - fitted[each]
    return Backfit(values, effects)
