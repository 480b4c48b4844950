"""A target as a function of its parameters alone, whether or not it samples the group effects."""

import hashlib
import math

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.engines.density import Density


class Marginal:
    """The log density of the parameters; with sampled effects, the log of an unbiased estimate.

    The noise (the standardised effects) is seeded by a hash of the point. Proposal draws never
    repeat, so each gets independent noise, and the noise of a posterior draw can be regenerated
    without having been stored.
    """

    def __init__(self, density: Density, dimension: int) -> None:
        self.density, self.dimension = density, dimension
        self.noise_size = density.dimension - dimension

    def values(self, points: Floats) -> Floats:
        if not self.noise_size:
            return self.joint(points)
        rng = np.random.default_rng(0)
        return np.concatenate(
            [self.values_given_noise(with_noise(x, self.noise_size, rng)[None]) for x in points]
        )

    def values_given_noise(self, points: Floats) -> Floats:
        squares = np.square(points[:, self.dimension :]).sum(axis=1)
        return self.joint(points) + (squares + self.noise_size * math.log(2 * math.pi)) / 2

    def joint(self, points: Floats) -> Floats:
        return self.density.values(points)


def with_noise(point: Floats, size: int, scratch: np.random.Generator) -> Floats:
    """The point followed by its noise. Reseeding `scratch` is quicker than a new generator."""
    digest = hashlib.blake2b(point.tobytes(), digest_size=32).digest()
    scratch.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": int.from_bytes(digest[:16]), "inc": int.from_bytes(digest[16:]) | 1},
        "has_uint32": 0,
        "uinteger": 0,
    }
    return np.concatenate([point, scratch.standard_normal(size)])
