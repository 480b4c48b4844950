"""Least squares on the fixed effects and on group effects that are left free."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, qr_factor
from pystanslab.design.components import Component, Components, by_grouping, effects_matrix
from pystanslab.design.plan import MAX_DENSE, cheapest_plan

# On columns of unit length: the ridge that lets a singular system be factored, and the squared
# length of the part of a column that is its own, below which it repeats the others.
_RIDGE, _DEPENDENT = 1e-13, 1e-9


@dataclass(frozen=True)
class LeastSquares:
    residuals: Floats  # times the roots of the weights
    degrees_of_freedom: int


@dataclass(frozen=True)
class Leftover:
    length: float  # of the weighted residuals
    largest: float
    degrees_of_freedom: int


@dataclass(frozen=True)
class Regressions:
    """Of one response on the fixed effects and any components, each worked out once."""

    matrix: Floats
    values: Floats
    weights: Floats
    _known: dict[tuple[Component, ...], Leftover] = field(default_factory=dict)

    def leftover(self, components: Components) -> Leftover:
        several = len(by_grouping(components)) > 1
        if several and cheapest_plan(components, constant_weights=True).dense_size > MAX_DENSE:
            components = ()  # the model will be refused, and must not take long to get there
        if components not in self._known:
            fit = least_squares(self.matrix, components, self.values, self.weights)
            length, largest = np.linalg.norm(fit.residuals), np.abs(fit.residuals).max()
            self._known[components] = Leftover(float(length), largest, fit.degrees_of_freedom)
        return self._known[components]


def least_squares(
    matrix: Floats, components: Components, values: Floats, weights: Floats
) -> LeastSquares:
    """The columns may repeat each other, as the intercept and the effects of any factor do."""
    roots, basis = np.sqrt(weights), np.linalg.qr(matrix)[0]
    values = values - basis @ (values @ basis)  # a large mean would swamp the rest
    left = np.column_stack([basis / np.sqrt(weights.mean()), values]) * roots[:, None]
    left, rank = _without_effects(components, left, roots) if components else (left, 0)
    _, lengths, axes = np.linalg.svd(qr_factor(left[:, :-1]), full_matrices=False)
    own = lengths**2 > _DEPENDENT
    basis = left[:, :-1] @ (axes[own].T / lengths[own])
    residuals = left[:, -1] - basis @ (left[:, -1] @ basis)
    return LeastSquares(residuals, max(int(np.count_nonzero(weights) - rank - own.sum()), 0))


def _without_effects(components: Components, columns: Floats, roots: Floats) -> tuple[Floats, int]:
    """What the effects leave of each column, and their rank."""
    from scipy.sparse import linalg  # slow to import

    # The finest factor comes first, which keeps the triangular factor sparse.
    factors = sorted(by_grouping(components).values(), key=lambda each: -each[0].grouping.size)
    effects = effects_matrix(x for members in factors for x in _centred(members))
    effects.data = effects.data * np.repeat(roots, len(components))
    squares = np.bincount(effects.indices, effects.data**2, effects.shape[1])
    effects.data /= np.sqrt(squares + 1e-300)[effects.indices]
    products = effects.T @ effects + _RIDGE * sparse.eye_array(effects.shape[1], format="csc")
    factor = linalg.splu(
        products.tocsc(), "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    for _ in range(2):  # the second pass removes what the ridge and rounding left
        columns = columns - effects @ factor.solve(effects.T @ columns)
    return columns, int(np.sum(factor.U.diagonal() > _DEPENDENT))


def _centred(members: Components) -> Iterator[Component]:
    """Beside an intercept, centring a slope leaves the span alone and keeps rounding small."""
    for each in members:
        if not each.is_intercept and any(other.is_intercept for other in members):
            column = (each.values - each.values.mean())[:, None]
            each = replace(each, columns=replace(each.columns, matrix=column), position=0)
        yield each
