"""Student's t, with the scale sigma and nu degrees of freedom."""

import math

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.family import LARGEST, Dispersion, Family, Law, MeanOf
from pystanslab.families.gaussian import SIGMA
from pystanslab.families.links import Link


class StudentTLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        log_sigma, log_nu = self.logs["sigma"], self.logs["nu"]
        half, step = np.exp(log_nu) / 2, np.logaddexp(0, -log_nu)  # log((nu + 1) / nu)
        log_half = log_nu - math.log(2)
        height = kernels.peak(log_half) - kernels.peak(log_half + step) + (half + 0.5) * step
        fall = np.logaddexp(0, 2 * (np.log(np.abs(y - self.eta)) - log_sigma) - log_nu)
        return height - 0.5 * (1 + math.log(2 * math.pi)) - log_sigma - (half + 0.5) * fall

    def draw(self, rng: np.random.Generator) -> Floats:
        log_precision = kernels.draw_log_gamma(self.logs["nu"] - math.log(2), self.eta.shape, rng)
        scale = np.exp(self.logs["sigma"] - 0.5 * log_precision)
        return self.eta + scale * rng.standard_normal(self.eta.shape)

    def moments(self) -> tuple[Floats, Floats]:
        nu = np.exp(self.logs["nu"])
        variance = np.where(nu > 2, np.exp(2 * self.logs["sigma"]) / (1 - 2 / nu), np.inf)
        return np.where(nu > 1, self.eta, np.nan), variance

    def residuals(self, y: Floats) -> Floats:
        """The variance may be infinite, so these are scaled by sigma, with the tails pulled in."""
        return np.arcsinh(((y - self.eta) / np.exp(self.logs["sigma"])).clip(-LARGEST, LARGEST))

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        return mean_of("sigma", 2)  # the variance itself may be infinite


_NU = Dispersion(
    "nu may be growing without limit, as it does on Gaussian data: give it a prior.",
    typical=10,
    log_spread=1,
    least=2,  # keeps the variance finite, and tied responses from making a spike at sigma = 0
    variance_power=0,
    has_limit=True,
)
STUDENT_T = Family(
    name="student_t",
    links=("identity",),
    support="real",
    law=StudentTLaw,
    is_log_concave=False,
    dispersions={"sigma": SIGMA, "nu": _NU},
)
