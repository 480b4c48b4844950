"""The arithmetic from marginal likelihoods to probabilities, in logs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import log_sum_exp
from pystanslab.errors import OptionError, PriorError, is_finite_number
from pystanslab.priors.distributions import require_prob_zero, require_unit_sum


def _exp(log_value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(log_value))


@dataclass(frozen=True)
class Odds:
    """Odds are of a positive variance against zero. Past the range of a float, use the logs."""

    log_bf10: float
    prior_prob_zero: float

    @property
    def bf10(self) -> float:
        return _exp(self.log_bf10)

    @property
    def prior_odds(self) -> float:
        return (1 - self.prior_prob_zero) / self.prior_prob_zero

    @property
    def log_posterior_odds(self) -> float:
        return self.log_bf10 - float(special.logit(self.prior_prob_zero))

    @property
    def posterior_odds(self) -> float:
        return _exp(self.log_posterior_odds)

    @property
    def prob_zero(self) -> float:
        return float(special.expit(-self.log_posterior_odds))

    @property
    def prob_positive(self) -> float:
        return float(special.expit(self.log_posterior_odds))

    def __repr__(self) -> str:
        names = ("log_bf10", "bf10", "prior_odds", "posterior_odds", "prob_zero", "prob_positive")
        return f"Odds({', '.join(f'{name}={getattr(self, name):.6g}' for name in names)})"


def update_odds(log_bf10: float, prob_zero: float) -> Odds:
    """Posterior odds and probabilities, from log(m₁ / m₀) and the prior probability of zero."""
    if not is_finite_number(log_bf10):
        raise OptionError(f"log_bf10 must be a finite number, not {log_bf10!r}.")
    require_prob_zero(prob_zero)
    return Odds(float(log_bf10), float(prob_zero))


def slab_evidence(log_evidences: Sequence[float], weights: Sequence[float]) -> float:
    """log m₁ = log Σ wₖ·m(y | ψₖ), from the log marginal likelihood at each point of a slab."""
    try:
        logs, shares = np.asarray(log_evidences, dtype=float), np.asarray(weights, dtype=float)
    except (TypeError, ValueError) as error:
        raise OptionError(f"log_evidences and weights must be numbers: {error}.") from None
    if logs.ndim != 1 or logs.shape != shares.shape:
        raise OptionError("log_evidences and weights must be lists of the same length.")
    if not (logs < math.inf).all():
        raise OptionError("log_evidences must not be NaN or +inf.")
    if not (shares >= 0).all():
        raise PriorError("The weights must not be negative or NaN.")
    require_unit_sum(shares.tolist(), "the slab")
    return float(special.logsumexp(logs, b=shares))


@dataclass(frozen=True)
class Estimate:
    """A log marginal likelihood and its standard error."""

    value: float
    error: float


def mix(estimates: Sequence[Estimate], weights: Sequence[float]) -> Estimate:
    """The weighted mean of independently estimated evidences."""
    logs = np.array([estimate.value for estimate in estimates]) + np.log(weights)
    shares = special.softmax(logs)
    error = np.linalg.norm(shares * [estimate.error for estimate in estimates])
    return Estimate(float(log_sum_exp(logs)) - math.log(sum(weights)), float(error))
