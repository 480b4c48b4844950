"""What the indicator chains record, and what it says of each tested term."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.estimators.diagnostics import Diagnostics
from pystanslab.estimators.findings import Draws
from pystanslab.numerics import mixing
from pystanslab.numerics.bridge import cautious_mean
from pystanslab.numerics.odds import Estimate


@dataclass(frozen=True)
class Trace:
    """Arrays are by chain and draw. The chains run under the working prior."""

    draws: Draws
    switches: Bools  # the explicit indicators
    log_weights: Floats  # convert from the working prior to the user's
    # For each term, absent and then present: its conditional probability times that weight.
    log_sides: Floats
    checks: Diagnostics
    code: str  # the Stan program that the chains ran on
    # Like `log_sides`, but for each hypothesis; None unless Stan sums over them.
    log_hypotheses: Floats | None = None


class Chains(ABC):
    @abstractmethod
    def extend(self, draws: int) -> Trace:
        """Add this many draws to each chain, and give all so far."""


@dataclass(frozen=True)
class Mixing:
    log_odds: Estimate  # posterior, Rao-Blackwellised
    counted_prob_zero: float  # from the explicit indicators alone
    working_prob_zero: float
    switches: int
    switch_rate: float  # the share of visits to the rarer side that begin with a switch
    indicator_ess: float
    indicator_rhat: float


def log_ratio(log_above: Floats, log_below: Floats) -> tuple[Estimate, Floats]:
    """The log ratio of two means, and the linearised series that gives its error (delta method)."""
    totals = [float(special.logsumexp(np.maximum(logs, -1e300))) for logs in (log_above, log_below)]
    series = (np.exp(log_above - totals[0]) - np.exp(log_below - totals[1])) * log_above.size
    error = math.sqrt(cautious_mean(series**2) / mixing.ess_of_mean(series))
    return Estimate(totals[0] - totals[1], error), series


def judge(trace: Trace) -> list[Mixing]:
    weights, found = special.softmax(trace.log_weights), []
    for term in range(trace.switches.shape[2]):
        present = trace.switches[:, :, term]
        odds, series = log_ratio(trace.log_sides[:, :, term, 1], trace.log_sides[:, :, term, 0])
        switches, rarer = int(np.diff(present).sum()), min(present.sum(), (~present).sum())
        found.append(
            Mixing(
                odds,
                counted_prob_zero=float(weights[~present].sum()),
                working_prob_zero=float(np.mean(~present)),
                switches=switches,
                switch_rate=float(switches / max(2 * rarer, 20)),
                indicator_ess=mixing.ess_of_mean(present.astype(float)) if switches else 0.0,
                indicator_rhat=mixing.worst_rhat(series[:, :, None])
                if np.ptp(series) > 1e-9
                else 1.0,
            )
        )
    return found
