"""The optimal bridge estimator of Meng and Wong (1996), in logs.

Its error is that of Frühwirth-Schnatter (2004), with an effective sample size for the chains.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Floats, log_sum_exp
from pystanslab.numerics.mixing import ess_of_mean
from pystanslab.numerics.odds import Estimate

_MAX_ITERATIONS = 500
_TOLERANCE = 1e-8
_LEAST_OVERLAP = 10  # the expected number of draws that either distribution could have made


@dataclass(frozen=True)
class Bridge:
    estimate: Estimate
    converged: bool
    # True if the proposal draws alone find more mass than the bridge: the chains missed a region.
    missed_mass: bool
    chains_share: float = 0.5  # the part of the estimate's variance that comes from the chains


def bridge(posterior_ratios: Floats, proposal_ratios: Floats) -> Bridge:
    """Estimate the log evidence from log(unnormalised posterior / proposal) at two sets of draws.

    `posterior_ratios` has a row for each chain. The proposal must not have been fitted to those
    draws, or the estimate would be biased.
    """
    shift = float(np.median(posterior_ratios))
    posterior, proposal = posterior_ratios - shift, proposal_ratios - shift
    if not (np.isfinite(posterior).all() and np.isfinite(proposal).any()):
        return Bridge(Estimate(shift, math.inf), converged=False, missed_mass=False)
    log_balance = math.log(ess_of_mean(special.expit(posterior)) / proposal.size)
    log_ml, converged = 0.0, False
    for _ in range(_MAX_ITERATIONS):
        # For each draw, the probability that the other distribution made it.
        forward = special.log_expit(proposal - log_ml + log_balance)
        backward = special.log_expit(log_ml - posterior - log_balance)
        change = _log_mean(forward) - _log_mean(backward) - log_balance
        log_ml += change
        if converged := abs(change) < _TOLERANCE:
            break
    variance = cautious_mean((_relative(forward) - 1) ** 2) / proposal.size
    # Chains that missed the rare large terms overstate the evidence and understate its variance.
    # Proposal draws reach those tails more often, so estimate the variance from them too.
    at_proposal = special.log_expit(log_ml - proposal - log_balance)
    deviations = np.expm1(np.minimum(at_proposal - _log_mean(backward), 300))
    spread = max(
        _relative(backward).var(ddof=1), cautious_mean(_relative(proposal) * deviations**2)
    )
    from_chains = spread / ess_of_mean(_relative(backward))
    variance += from_chains
    overlap = np.exp(forward).sum()
    alone_variance = _relative(proposal).var(ddof=1) / proposal.size
    excess = _log_mean(proposal) - log_ml
    return Bridge(
        Estimate(log_ml + shift, math.sqrt(variance)),
        converged=bool(converged and overlap >= _LEAST_OVERLAP),
        missed_mass=excess > 4 * math.sqrt(variance + alone_variance),
        chains_share=float(from_chains / max(variance, 1e-300)),
    )


def cautious_mean(squares: Floats) -> float:
    """The mean plus one standard error, since a heavy tail usually leaves the mean too low."""
    largest = max(float(squares.max()), 1e-300)
    return float(squares.mean() + largest * (squares / largest).std() / math.sqrt(squares.size))


def _log_mean(logs: Floats) -> float:
    return float(log_sum_exp(logs.ravel())) - math.log(logs.size)


def _relative(logs: Floats) -> Floats:
    return np.exp(logs - _log_mean(logs))
