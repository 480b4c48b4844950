"""The Poisson family."""

import math

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.family import Family, Law, MeanOf
from pystanslab.families.links import Link


class PoissonLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        log_y = np.log(y)
        positive = kernels.gamma_kernel(log_y, self.eta - log_y) - log_y
        return np.where(y > 0, positive, -np.exp(self.eta))

    def draw(self, rng: np.random.Generator) -> Floats:
        return kernels.draw_poisson(np.exp(self.eta), rng)

    def moments(self) -> tuple[Floats, Floats]:
        return np.exp(self.eta), np.exp(self.eta)

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        """That of a log-normal variable with the counts' mean and variance."""
        return math.log1p(1 / mean)


POISSON = Family(
    name="poisson",
    links=("log",),
    support="counts",
    law=PoissonLaw,
    is_log_concave=True,
    kernel="group totals",
)
