"""The Gaussian family, and the log-normal, which is the same for log y."""

import math
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families.family import Dispersion, Family, Law, MeanOf
from pystanslab.families.links import Link


class NormalLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        return -0.5 * (self.residuals(y) ** 2 + math.log(2 * math.pi)) - self.logs["sigma"]

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.eta + np.exp(self.logs["sigma"]) * rng.standard_normal(self.eta.shape)

    def moments(self) -> tuple[Floats, Floats]:
        return self.eta, np.exp(2 * self.logs["sigma"])

    def residuals(self, y: Floats) -> Floats:
        return (y - self.eta) / np.exp(self.logs["sigma"])

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        return mean_of("sigma", 2)


class LogNormalLaw(NormalLaw):
    """What is modelled is log y."""

    def log_density(self, y: Floats) -> Floats:
        return super().log_density(y) - y


SIGMA = Dispersion(
    "Sigma may be shrinking to 0 on rows that the model can fit exactly: simplify its formula, or "
    "give it or its coefficients a prior.",
    variance_power=2,
)
GAUSSIAN = Family(
    name="gaussian",
    links=("identity",),
    support="real",
    law=NormalLaw,
    is_log_concave=True,
    dispersions={"sigma": SIGMA},
    kernel="normal",
)
LOGNORMAL = replace(
    GAUSSIAN, name="lognormal", support="positive", law=LogNormalLaw, models_log=True
)
