"""Links between a mean and its linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats


@dataclass(frozen=True)
class Link:
    name: str
    apply: Callable[[Floats], Floats]
    invert: Callable[[Floats], Floats]
    # Of a success and of a failure, exact where either probability would round to 0 or 1.
    log_chances: Callable[[Floats], tuple[Floats, Floats]] | None = None
    latent_variance: float = np.pi**2 / 3  # of the variable whose sign a binary response records

    def rough(self, counts: Floats, trials: Floats) -> Floats:
        """A finite value of the linear predictor from counts."""
        return self.apply((counts + 0.5) / (1 if self.name == "log" else trials + 1))

    def guess(self, counts: Floats, trials: Floats) -> tuple[Floats, Floats]:
        """That, and its rough precision."""
        eta, step = self.rough(counts, trials), 1e-4
        if self.name == "log":
            return eta, counts + 0.5
        share = self.invert(eta)
        slope = (self.invert(eta + step) - self.invert(eta - step)) / (2 * step)
        return eta, trials * slope**2 / (share * (1 - share))


def logit_chances(eta: Floats) -> tuple[Floats, Floats]:
    return special.log_expit(eta), special.log_expit(-eta)


def _probit_chances(eta: Floats) -> tuple[Floats, Floats]:
    return special.log_ndtr(eta), special.log_ndtr(-eta)


def _cloglog(probability: Floats) -> Floats:
    return np.log(-np.log1p(-probability))


def _inverse_cloglog(eta: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return -np.expm1(-np.exp(eta))


def _cloglog_chances(eta: Floats) -> tuple[Floats, Floats]:
    hazard = np.exp(eta)
    success = np.where(eta > 0, np.log1p(-np.exp(-hazard)), np.log(-np.expm1(-hazard)))
    return np.where(eta < -40, eta, success), -hazard


LINKS = {
    link.name: link
    for link in (
        Link("identity", np.asarray, np.asarray),
        Link("log", np.log, np.exp),
        Link("logit", special.logit, special.expit, logit_chances),
        Link("probit", special.ndtri, special.ndtr, _probit_chances, 1.0),
        Link("cloglog", _cloglog, _inverse_cloglog, _cloglog_chances, np.pi**2 / 6),
    )
}
