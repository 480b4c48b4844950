"""The gamma family, whose variance is mu² / shape."""

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.family import LARGEST, SMALLEST, Dispersion, Family, Law, MeanOf
from pystanslab.families.links import Link


class GammaLaw(Law):
    limits = (SMALLEST, LARGEST)

    def log_density(self, y: Floats) -> Floats:
        return kernels.gamma_kernel(self.logs["shape"], np.log(y) - self.eta) - np.log(y)

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.exp(self.eta + kernels.draw_log_gamma(self.logs["shape"], self.eta.shape, rng))

    def moments(self) -> tuple[Floats, Floats]:
        return np.exp(self.eta), np.exp(2 * self.eta - self.logs["shape"])

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        return special.polygamma(1, mean_of("shape", 1))

    @staticmethod
    def dispersion_for(spread: float, mean: float) -> float:
        return kernels.invert_trigamma(spread**2, [1.0])


_SHAPE = Dispersion(
    "The shape may be growing without limit on rows that the model can fit exactly: give it a "
    "prior.",
    typical=3,
)
GAMMA = Family(
    name="gamma",
    links=("log",),
    support="positive",
    law=GammaLaw,
    is_log_concave=True,
    dispersions={"shape": _SHAPE},
)
