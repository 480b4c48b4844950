"""Array types, and the arithmetic that several layers need."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def log_sum_exp(logs: Floats) -> Floats:
    """Over the first axis. SciPy's takes ten times as long on the small arrays of inner loops."""
    top = np.maximum(logs.max(axis=0), -1e300)
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(logs - top).sum(axis=0))


def qr_factor(matrix: Floats) -> Floats:
    """The triangle R with R'R = matrix'matrix, found without squaring the condition number."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def residuals(matrix: Floats, values: Floats) -> Floats:
    """What least squares on a full-rank matrix leaves over."""
    basis = np.linalg.qr(matrix)[0]
    for _ in range(2):  # the second pass removes the rounding error of a large mean
        values = values - basis @ (basis.T @ values)
    return values


def mean_and_sd(values: Floats, trials: Floats) -> tuple[float, float]:
    """Each trial counts as a row. A constant has an SD of exactly 0."""
    mean = float(np.average(values, weights=trials))
    if not np.ptp(values[trials > 0]):
        return mean, 0.0
    return mean, float(np.sqrt(trials @ (values - mean) ** 2 / (trials.sum() - 1)))
