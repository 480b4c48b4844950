"""Refusing a Gaussian response that the model fits exactly: its likelihood has no bound."""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from pystanslab.arrays import Floats, residuals
from pystanslab.design.components import Components, by_grouping, effects_matrix
from pystanslab.design.fixed import Fixed
from pystanslab.design.response import Response
from pystanslab.errors import DataError, listing

# Residuals this small, relative to the response, are rounding error.
_EXACT_FIT = 1e-13


def require_residual_variation(response: Response, mean: Fixed, components: Components) -> None:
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
    basis = np.linalg.qr(mean.matrix)[0]
    for members in dict.fromkeys(filter(None, [*by_grouping(components).values(), components])):
        effects = effects_matrix(members)
        effects = effects / np.maximum(linalg.norm(effects, axis=0), 1e-300)
        if not _fits(effects.tocsr(), basis, left_over, rounding):
            continue
        # Effects that could fit any response leave its covariance of full rank as sigma shrinks.
        if not _fits(effects.tocsr(), basis[:, :0], np.cos(np.arange(len(values)) ** 2), 1e-6):
            groups = listing(grouping.name for grouping in by_grouping(members))
            raise DataError(
                f"The model fits {response.name!r} exactly within each group of {groups}, so "
                "there is no residual variation from which to estimate sigma. Was the response "
                "measured only once a group?"
            )


def _fits(effects: sparse.csr_array, basis: Floats, values: Floats, rounding: float) -> bool:
    """Whether iterative least squares on both sets of columns leaves only rounding error."""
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
            return False
    return True
