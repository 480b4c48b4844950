"""Rough estimates of coefficients by weighted least squares, with priors as extra rows."""

from collections.abc import Mapping

import numpy as np

from pystanslab.arrays import Floats, qr_factor
from pystanslab.design.working import working_response
from pystanslab.priors.distributions import RealLine
from pystanslab.spec.resolve import Spec


def working_data(spec: Spec) -> tuple[Floats, Floats]:
    """The mean's design matrix beside a rough linear predictor, and the rows' precisions."""
    mean, (values, weights) = spec.design.fixed["mu"], working_response(spec.design)
    return np.column_stack([mean.matrix, values - mean.offset]), weights


def reduce(columns: Floats, weights: Floats) -> Floats:
    """All that least squares of the last column on the others needs, in a row a coefficient."""
    return qr_factor(columns * np.sqrt(weights)[:, None])[: columns.shape[1] - 1]


def solve(
    reduced: Floats, priors: Mapping[int, RealLine], firmness: float = 1.0
) -> tuple[Floats, Floats]:
    """The estimate, and an upper triangular root of its covariance."""
    extra = np.zeros_like(reduced)
    for column, prior in priors.items():
        extra[column, [column, -1]] = firmness * prior.stiffness * np.array([1, prior.centre])
    triangle = qr_factor(np.vstack([reduced, extra]))[: len(reduced)]
    triangle *= np.sign(np.diag(triangle))[:, None]
    basis = np.triu(np.linalg.inv(triangle[:, :-1]))
    return basis @ triangle[:, -1], basis
