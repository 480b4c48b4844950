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
    """The prior and posterior odds of a positive variance against zero. `update_odds` makes one.

    Past a log of about 700, odds and probabilities leave the range of a float. The logs stay right.

    Attributes:
        log_bf10: The natural log of the Bayes factor for a positive variance against zero.
        prior_prob_zero: The prior probability that the variance is zero.

    Example:
        >>> import pystanslab as psl
        >>> odds = psl.update_odds(0.0, prob_zero=0.2)  # data that favour neither
        >>> round(odds.posterior_odds, 3), round(odds.prob_zero, 3)
        (4.0, 0.2)
    """

    log_bf10: float
    prior_prob_zero: float

    @property
    def bf10(self) -> float:
        """The Bayes factor: how many times better a positive variance predicted the data."""
        return _exp(self.log_bf10)

    @property
    def prior_odds(self) -> float:
        """The prior probability of a positive variance, over that of zero."""
        return (1 - self.prior_prob_zero) / self.prior_prob_zero

    @property
    def log_posterior_odds(self) -> float:
        """The natural log of `posterior_odds`."""
        return self.log_bf10 - float(special.logit(self.prior_prob_zero))

    @property
    def posterior_odds(self) -> float:
        """The posterior odds of a positive variance against zero: `bf10` times `prior_odds`."""
        return _exp(self.log_posterior_odds)

    @property
    def prob_zero(self) -> float:
        """The posterior probability that the variance is zero."""
        return float(special.expit(-self.log_posterior_odds))

    @property
    def prob_positive(self) -> float:
        """The posterior probability that the variance is positive."""
        return float(special.expit(self.log_posterior_odds))

    def __repr__(self) -> str:
        names = ("log_bf10", "bf10", "prior_odds", "posterior_odds", "prob_zero", "prob_positive")
        return f"Odds({', '.join(f'{name}={getattr(self, name):.6g}' for name in names)})"


def update_odds(log_bf10: float, prob_zero: float) -> Odds:
    """Turn a Bayes factor and a prior probability of zero into posterior odds and probabilities.

    Args:
        log_bf10: log(m₁ / m₀), for the marginal likelihoods with and without the component.
        prob_zero: The prior probability of zero, strictly between 0 and 1.

    Returns:
        An `Odds`, whose own `prob_zero` is the posterior probability.

    Raises:
        OptionError: `log_bf10` is not a finite number.
        PriorError: `prob_zero` is not strictly between 0 and 1.

    Example:
        >>> from math import log
        >>> import pystanslab as psl
        >>> round(psl.update_odds(log(3), prob_zero=0.5).prob_zero, 3)
        0.25
    """
    if not is_finite_number(log_bf10):
        raise OptionError(f"log_bf10 must be a finite number, not {log_bf10!r}.")
    require_prob_zero(prob_zero)
    return Odds(float(log_bf10), float(prob_zero))


def slab_evidence(log_evidences: Sequence[float], weights: Sequence[float]) -> float:
    """Average the marginal likelihoods at the points of a finite slab, working in logs.

    Args:
        log_evidences: The log marginal likelihood log mₖ at each value that the variance may take.
        weights: Each value's prior probability wₖ, given that the variance is not zero.

    Returns:
        log m₁ = log Σ wₖ·mₖ. Subtract log m₀ to get the `log_bf10` for `update_odds`.

    Raises:
        OptionError: These are not two lists of numbers of one length, or a log is NaN or +inf.
        PriorError: A weight is negative or NaN, or the weights do not sum to 1.

    Example:
        >>> from math import exp, log
        >>> import pystanslab as psl
        >>> round(exp(psl.slab_evidence([log(0.1), log(0.2)], weights=[0.5, 0.5])), 3)
        0.15
    """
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
