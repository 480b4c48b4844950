"""The array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def qr_factor(matrix: Floats) -> Floats:
    """The triangle R with R'R = matrix'matrix, found without squaring the condition number."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
