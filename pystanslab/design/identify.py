"""Refusing designs on which the data can say nothing, or everything, about a variance."""

import numpy as np

from pystanslab.arrays import residuals
from pystanslab.design.components import Component
from pystanslab.design.fixed import Fixed
from pystanslab.design.response import Response
from pystanslab.errors import DataError
from pystanslab.families import Family

# Residuals this small, relative to the response, are rounding error.
_EXACT_FIT = 1e-13


def require_identified(
    component: Component, family: Family, response: Response, mean: Fixed
) -> None:
    observed = response.trials > 0
    sizes = component.sums(response.trials)
    cause = None
    if np.count_nonzero(sizes) < 2:
        cause = "there is only one group"
    elif sizes.max() == 1 and family.name == "gaussian":
        cause = "every group has one row, so its variance cannot be told from sigma"
    elif sizes.max() == 1 and family.name == "binomial":
        cause = "every group has one binary observation"
    elif np.count_nonzero(sizes) <= len(mean.names):
        basis = np.linalg.qr(mean.matrix * observed[:, None])[0]
        if np.sum(component.sums(basis) ** 2) > observed.sum() * (1 - 1e-9):
            cause = "the fixed effects already give every group its own mean"
    if cause:
        raise DataError(f"The data cannot identify the component {component.name!r}: {cause}.")


def require_residual_variation(
    response: Response, mean: Fixed, components: tuple[Component, ...]
) -> None:
    """A Gaussian likelihood grows without limit as sigma shrinks on an exact fit."""
    values = response.values - mean.offset
    rounding = _EXACT_FIT * np.abs(response.values).max()
    if np.ptp(values) <= rounding:
        raise DataError(f"The response {response.name!r} is constant, so any model fits exactly.")
    left_over = residuals(mean.matrix, values)
    if np.abs(left_over).max() <= rounding:
        raise DataError(
            f"The fixed effects fit {response.name!r} exactly, so there is no residual variation "
            "from which to estimate sigma."
        )
    for component in components:
        within = component.deviations(np.column_stack([np.linalg.qr(mean.matrix)[0], left_over]))
        directions, lengths, _ = np.linalg.svd(within[:, :-1], full_matrices=False)
        if np.abs(residuals(directions[:, lengths > 1e-9], within[:, -1])).max() <= rounding:
            raise DataError(
                f"The model fits {response.name!r} exactly within each group of "
                f"{component.term.group_name!r}, so there is no residual variation from which to "
                "estimate sigma. Was the response measured only once a group?"
            )
