"""Rows with a dispersion of their own that the mean can fit exactly.

Their spread can then shrink without limit, and the posterior of their mean becomes too narrow for
floating point to resolve.
"""

from collections.abc import Iterator

import numpy as np

from pystanslab.arrays import Floats, Ints
from pystanslab.design.build import Design
from pystanslab.design.groupings import group_totals
from pystanslab.errors import DataError, listing
from pystanslab.spec.resolve import CoefficientPriors, Spec

_MOST_LOG_SHIFT = 12.0  # how far the posterior of such a log dispersion may reach


def require_bounded_spread(spec: Spec) -> None:
    design = spec.design
    for dpar, priors in spec.coefficients.items():
        dispersion = design.family.dispersions.get(dpar)
        if not dispersion or dispersion.has_limit or dpar in design.constant_dispersions:
            continue
        for rows, direction in own_levels(design.fixed[dpar].matrix):
            if (ties := _ties(design, rows)) is None:
                continue
            # Each tied row shifts the posterior of the log spread down by one prior variance.
            variance = 1 / max(_precision(priors, direction), 1e-100)
            if ties * variance + 3 * variance**0.5 > _MOST_LOG_SHIFT:
                labels = listing(design.frame.rows[rows].tolist())
                raise DataError(
                    f"The formula for {dpar} gives a level of its own to the row"
                    f"{'s' * (len(rows) > 1)} {labels}, where the mean can fit exactly, so the "
                    "data set no lower limit to the spread. Merge that level with another, or "
                    f"narrow its prior, as in coef_prior(Normal(0, 1), term=..., dpar={dpar!r})."
                )


def own_levels(matrix: Floats) -> Iterator[tuple[Ints, Floats]]:
    """Each set of equal rows that the coefficients can move alone, and the change that does so."""
    if not matrix.size:
        return
    patterns, pattern = np.unique(matrix, axis=0, return_inverse=True)
    basis, triangle = np.linalg.qr(matrix)
    sums = group_totals(basis, pattern.ravel(), len(patterns))
    for index in np.flatnonzero(np.sum(sums**2, axis=1) > np.bincount(pattern.ravel()) - 1e-6):
        yield np.flatnonzero(pattern.ravel() == index), np.linalg.solve(triangle, sums[index])


def _ties(design: Design, rows: Ints) -> int | None:
    """How many more rows are fitted exactly than it takes parameters; None if the level is safe.

    Several rows that need as many parameters to fit are safe, because the other rows of the data
    determine those slopes.
    """
    mean = design.fixed["mu"]
    values = design.link.apply(design.response.values[rows]) - mean.offset[rows]
    fit, _, rank, _ = np.linalg.lstsq(mean.matrix[rows], values)
    fits = np.abs(values - mean.matrix[rows] @ fit).max() <= 1e-12 * np.abs(values).max()
    return len(rows) - int(rank) if fits and (len(rows) == 1 or rank < len(rows)) else None


def _precision(priors: CoefficientPriors, direction: Floats) -> float:
    """The prior precision along this direction. Heavy-tailed priors contribute none."""
    given = [np.nan_to_num(x.precision) * direction[c] ** 2 for c, x in priors.dists.items()]
    default = priors.default.root @ direction if priors.default else np.zeros(0)
    return float(sum(given) + default @ default)
