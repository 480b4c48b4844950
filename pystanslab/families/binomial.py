"""The binomial family, for binary rows and for counts of successes."""

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.family import Family, Law, MeanOf
from pystanslab.families.links import Link


class BinomialLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        (log_p, log_q), trials = self._log_chances(), self.trials
        logs = np.where(y > 0, y * log_p, 0) + np.where(y < trials, (trials - y) * log_q, 0)
        if not (is_mixed := (y > 0) & (y < trials)).any():
            return logs
        log_n, log_y, log_rest = np.log(trials), np.log(y), np.log(trials - y)
        kernel = kernels.beta_kernel(log_n, log_y - log_rest, log_p, log_q)
        return np.where(is_mixed, kernel + log_n - log_y - log_rest, logs)

    def draw(self, rng: np.random.Generator) -> Floats:
        log_p, log_q = self._log_chances()
        # The rarer outcome's probability is the one that has not been rounded.
        rarer = kernels.draw_binomial(self.trials, np.exp(np.minimum(log_p, log_q)), rng)
        return np.where(log_p < log_q, rarer, self.trials - rarer)

    def moments(self) -> tuple[Floats, Floats]:
        log_p, log_q = self._log_chances()
        return self.trials * np.exp(log_p), self.trials * np.exp(log_p + log_q)

    def _log_chances(self) -> tuple[Floats, Floats]:
        assert self.link.log_chances is not None
        return self.link.log_chances(self.eta)

    @staticmethod
    def latent_variance(link: Link, mean: float, mean_of: MeanOf) -> Floats | float:
        return link.latent_variance


BINOMIAL = Family(
    name="binomial",
    links=("logit", "probit", "cloglog"),
    support="trials",
    law=BinomialLaw,
    is_log_concave=True,
    kernel="pooled trials",
)
