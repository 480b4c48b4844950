"""Importance sampling on scrambled Sobol' points.

It is the bridge with all its weight on the proposal's draws, which is best when the proposal is
close to the posterior, and it needs no chains.
"""

import math

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.numerics.bridge import cautious_mean
from pystanslab.numerics.importance import Weighted
from pystanslab.numerics.odds import Estimate

_LEAST_BLOCKS = 12


class EvenPoints:
    """Uniform points that fill the cube evenly, however many have been taken."""

    def __init__(self, dimension: int, rng: np.random.Generator) -> None:
        from scipy.stats import qmc  # slow to import

        self._engine = qmc.Sobol(dimension, bits=30, rng=rng)
        self._rng = rng

    def take(self, count: int) -> Floats:
        # One point first, or SciPy warns of any count that is not a power of two.
        grid = np.vstack([self._engine.random(1), self._engine.random(count - 1)])
        return grid + self._rng.uniform(0.001, 0.999, grid.shape) / 2**30


def whole_blocks(count: float) -> int:
    """At least this many points, in 12 to 24 blocks whose size is a power of two."""
    return math.ceil(count / (size := _block_size(count))) * size


def _block_size(count: float) -> int:
    return 2 ** max(int(math.log2(count / _LEAST_BLOCKS)), 0)


def estimate(drawn: Weighted, least_share: float) -> Estimate:
    """The log evidence, with an error from the spread of successive blocks of points.

    That spread overstates the error, since the blocks together fill the cube better than
    independent blocks would. Yet all may have missed a rare large weight, so the variance is kept
    between `least_share` and 1 times that of independent draws.
    """
    relative = drawn.weights * len(drawn.points)
    means = relative.reshape(-1, _block_size(len(relative))).mean(axis=1)
    # Dividing by 3 fewer than the blocks gives the variance of Student's t, as the blocks are few.
    between = np.sum((means - 1) ** 2) / (len(means) - 3) / len(means)
    independent = cautious_mean((relative - 1) ** 2) / len(relative)
    return Estimate(
        drawn.log_mean_ratio, math.sqrt(np.clip(between, least_share * independent, independent))
    )
