"""The negative binomial family, whose variance is mu + mu² / shape."""

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.family import Dispersion, Family, Law, MeanOf
from pystanslab.families.links import Link, logit_chances


class NegativeBinomialLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        log_y, log_shape = np.log(y), self.logs["shape"]
        log_p, log_q = logit_chances(log_shape - self.eta)
        kernel = kernels.beta_kernel(
            np.logaddexp(log_shape, log_y), log_shape - log_y, log_p, log_q
        )
        return np.where(y > 0, kernel - log_y, np.exp(log_shape) * log_p)

    def draw(self, rng: np.random.Generator) -> Floats:
        log_factor = kernels.draw_log_gamma(self.logs["shape"], self.eta.shape, rng)
        return kernels.draw_poisson(np.exp(self.eta + log_factor), rng)

    def moments(self) -> tuple[Floats, Floats]:
        return np.exp(self.eta), np.exp(self.eta) + np.exp(2 * self.eta - self.logs["shape"])

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        """That of a log-normal variable with the counts' mean and variance."""
        return np.log1p(1 / mean + mean_of("shape", -1))


_SHAPE = Dispersion(
    "The shape may be growing without limit, as it does on Poisson data: give it a prior.",
    typical=3,
    has_limit=True,
)
NEGATIVE_BINOMIAL = Family(
    name="negative_binomial",
    links=("log",),
    support="counts",
    law=NegativeBinomialLaw,
    is_log_concave=True,
    dispersions={"shape": _SHAPE},
    # As the shape vanishes, a zero becomes certain whatever the mean. Other counts have no bound.
    most_weight="20 * row_shape + 1e100 * y",
)
