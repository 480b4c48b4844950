"""Refusing a continuous response that the model fits exactly: its likelihood has no bound."""

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, residuals
from pystanslab.design.components import Components, by_grouping, effects_matrix, is_lone_intercept
from pystanslab.design.fixed import Fixed
from pystanslab.design.response import Response
from pystanslab.errors import DataError, listing

# Residuals this small, relative to the response, are rounding error.
_EXACT_FIT = 1e-13
LEAST_RESIDUAL = 1e-6  # below this, rounding spoils the elimination of slopes or several factors


def measure_residual(response: Response, mean: Fixed, components: Components) -> float:
    """What the effects leave of the fixed effects' residuals, as a ratio of sizes."""
    values = response.values - mean.offset
    rounding = _EXACT_FIT * np.abs(response.values).max()
    if np.ptp(values) <= rounding:
        raise DataError(f"The response {response.name!r} is constant, so any model fits exactly.")
    left_over = residuals(mean.matrix, values)
    if np.abs(left_over).max() <= rounding:
        raise DataError(
            f"The fixed effects fit {response.name!r} exactly, so there is no residual variation "
            "from which to estimate its spread."
        )
    if not components:
        return 1.0
    basis, effects = np.linalg.qr(mean.matrix)[0], _unit_columns(components)
    within = _left_over(effects, basis, left_over, rounding)
    share = float(np.linalg.norm(within) / np.linalg.norm(left_over))
    exact = np.abs(within).max() <= rounding
    if not exact and (share > LEAST_RESIDUAL or is_lone_intercept(components)):
        return share
    # Effects that could fit any response leave its covariance of full rank as sigma shrinks.
    arbitrary = np.cos(np.arange(len(values)) ** 2)
    if np.abs(_left_over(effects, basis[:, :0], arbitrary, 1e-6)).max() <= 1e-6:
        for members in set(by_grouping(components).values()) - {components}:
            measure_residual(response, mean, members)
        return 0.0
    groups = listing(grouping.name for grouping in by_grouping(components))
    closely = (
        "exactly" if exact else f"to better than the limit of {LEAST_RESIDUAL:g} of its spread"
    )
    raise DataError(
        f"The model fits {response.name!r} {closely} within each group of {groups}, so there is no "
        "residual variation to estimate. Was the response measured only once a group?"
    )


def _unit_columns(components: Components) -> sparse.csr_array:
    effects = effects_matrix(components)
    return sparse.csr_array(effects / np.maximum(np.sqrt(effects.power(2).sum(axis=0)), 1e-300))


def _left_over(effects: sparse.csr_array, basis: Floats, values: Floats, rounding: float) -> Floats:
    """By iterative least squares on both sets of columns, refined while it shrinks."""
    from scipy.sparse import linalg  # slow to import

    split = effects.shape[1]
    columns = linalg.LinearOperator(
        (len(values), split + basis.shape[1]),
        matvec=lambda x: effects @ x[:split] + basis @ x[split:],
        rmatvec=lambda r: np.concatenate([r @ effects, r @ basis]),
        dtype=float,
    )
    while (size := np.abs(values).max()) > rounding:
        solution = linalg.lsmr(columns, values / size, atol=1e-5, btol=1e-5, maxiter=300)[0]
        values = values - size * (columns @ solution)
        if np.abs(values).max() > size / 10:
            break
    return values
