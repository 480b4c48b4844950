"""Each family's density, simulation and moments, from the linear predictors and in logs.

Branches that are not taken may overflow, so call these with NumPy's warnings off.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.families import kernels
from pystanslab.families.links import Link, logit_chances

SMALLEST, LARGEST = 1e-300, 1e300


@dataclass(frozen=True)
class Law(ABC):
    """The distribution of each row at each draw, on the scale that is modelled."""

    eta: Floats
    link: Link
    trials: Floats
    logs: dict[str, Floats]  # of the dispersions

    # A draw that a float cannot hold inside the support is moved to the nearer of these.
    limits: ClassVar[tuple[float, float]] = (-LARGEST, LARGEST)

    @abstractmethod
    def log_density(self, y: Floats) -> Floats:
        """Of the response as it was observed."""

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Floats: ...

    @abstractmethod
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variance."""

    def residuals(self, y: Floats) -> Floats:
        """Pearson's."""
        mean, variance = self.moments()
        return (y - mean.clip(max=LARGEST)) / np.sqrt(variance.clip(SMALLEST, LARGEST))

    @staticmethod
    def to_observed(modelled: Floats) -> Floats:
        return modelled.copy()


class NormalLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        return -0.5 * (self.residuals(y) ** 2 + math.log(2 * math.pi)) - self.logs["sigma"]

    def draw(self, rng: np.random.Generator) -> Floats:
        return self.eta + np.exp(self.logs["sigma"]) * rng.standard_normal(self.eta.shape)

    def moments(self) -> tuple[Floats, Floats]:
        return self.eta, np.exp(2 * self.logs["sigma"])

    def residuals(self, y: Floats) -> Floats:
        return (y - self.eta) / np.exp(self.logs["sigma"])


class LogNormalLaw(NormalLaw):
    """What is modelled is log y."""

    def log_density(self, y: Floats) -> Floats:
        return super().log_density(y) - y

    @staticmethod
    def to_observed(modelled: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(modelled).clip(np.finfo(float).smallest_subnormal, np.finfo(float).max)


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


class GammaLaw(Law):
    limits = (SMALLEST, LARGEST)

    def log_density(self, y: Floats) -> Floats:
        return kernels.gamma_kernel(self.logs["shape"], np.log(y) - self.eta) - np.log(y)

    def draw(self, rng: np.random.Generator) -> Floats:
        return np.exp(self.eta + kernels.draw_log_gamma(self.logs["shape"], self.eta.shape, rng))

    def moments(self) -> tuple[Floats, Floats]:
        return np.exp(self.eta), np.exp(2 * self.eta - self.logs["shape"])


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


class PoissonLaw(Law):
    def log_density(self, y: Floats) -> Floats:
        log_y = np.log(y)
        positive = kernels.gamma_kernel(log_y, self.eta - log_y) - log_y
        return np.where(y > 0, positive, -np.exp(self.eta))

    def draw(self, rng: np.random.Generator) -> Floats:
        return kernels.draw_poisson(np.exp(self.eta), rng)

    def moments(self) -> tuple[Floats, Floats]:
        return np.exp(self.eta), np.exp(self.eta)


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
