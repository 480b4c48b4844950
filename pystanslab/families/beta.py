"""The beta family, with the shapes mu·phi and (1 - mu)·phi."""

import math

import numpy as np
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.family import SMALLEST, Dispersion, Family, Law, MeanOf
from pystanslab.families.links import Link, logit_chances


class BetaLaw(Law):
    limits = (SMALLEST, math.nextafter(1, 0))

    def log_density(self, y: Floats) -> Floats:
        log_y, log_rest = np.log(y), np.log1p(-y)
        return kernels.beta_kernel(self.logs["phi"], self.eta, log_y, log_rest) - log_y - log_rest

    def draw(self, rng: np.random.Generator) -> Floats:
        chances = logit_chances(self.eta)
        first, second = (
            kernels.draw_log_gamma(self.logs["phi"] + each, self.eta.shape, rng) for each in chances
        )
        logit = self.eta + first - second
        # When both shapes vanish, all the mass is at the two ends.
        ends = np.where(rng.random(logit.shape) < np.exp(chances[0]), np.inf, -np.inf)
        return self.link.invert(np.where(np.isneginf(first) & np.isneginf(second), ends, logit))

    def moments(self) -> tuple[Floats, Floats]:
        log_p, log_q = logit_chances(self.eta)
        return np.exp(log_p), np.exp(log_p + log_q - np.logaddexp(0, self.logs["phi"]))

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        return special.polygamma(1, np.outer([mean, 1 - mean], mean_of("phi", 1))).sum(axis=0)

    @staticmethod
    def dispersion_for(spread: float, mean: float) -> float:
        return kernels.invert_trigamma(spread**2, [mean, 1 - mean])


_PHI = Dispersion(
    "phi may be growing without limit on rows that the model can fit exactly: give it a prior.",
    typical=10,
)
BETA = Family(
    name="beta",
    links=("logit",),
    support="unit",
    law=BetaLaw,
    is_log_concave=True,  # near its peak; beyond that it falls too fast to excuse an outlier
    dispersions={"phi": _PHI},
)
