"""Refusing a continuous response that the model fits exactly: its likelihood has no bound."""

import numpy as np

from pystanslab.design.components import Components, by_grouping, is_lone_intercept
from pystanslab.design.least_squares import Regressions, least_squares
from pystanslab.errors import DataError, listing

EXACT_FIT = 1e-13  # residuals this small, relative to the response, are rounding error
LEAST_RESIDUAL = 1e-6  # below this, rounding spoils the elimination of slopes or several factors


def measure_residual(
    name: str, fits: Regressions, components: Components, rounding: float
) -> float:
    """What the effects leave of the fixed effects' residuals, as a ratio of sizes."""
    if np.ptp(fits.values) <= rounding:
        raise DataError(f"The response {name!r} is constant, so any model fits exactly.")
    if fits.leftover(()).largest <= rounding:
        raise DataError(
            f"The fixed effects fit {name!r} exactly, so there is no residual variation from "
            "which to estimate its spread."
        )
    within = fits.leftover(components)
    share, exact = within.length / fits.leftover(()).length, within.largest <= rounding
    if not exact and (share > LEAST_RESIDUAL or is_lone_intercept(components)):
        return share
    # Effects that could fit any response leave its covariance of full rank as sigma shrinks.
    alone = least_squares(fits.matrix[:, :0], components, fits.values, fits.weights)
    if not alone.degrees_of_freedom:
        for members in set(by_grouping(components).values()) - {components}:
            measure_residual(name, fits, members, rounding)
        return 0.0
    groups = listing(grouping.name for grouping in by_grouping(components))
    closely = (
        "exactly" if exact else f"to better than the limit of {LEAST_RESIDUAL:g} of its spread"
    )
    raise DataError(
        f"The model fits {name!r} {closely} within each group of {groups}, so there is no "
        "residual variation to estimate. Was the response measured only once a group?"
    )
