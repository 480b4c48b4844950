"""A Bayes factor under other priors, by importance sampling from the draws in hand.

Each side's evidence is multiplied by its posterior mean of the ratio of the priors.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pystanslab.arrays import Bools, Floats
from pystanslab.estimators.diagnostics import has_wild_weights
from pystanslab.estimators.findings import Verdict
from pystanslab.estimators.runs import Run
from pystanslab.numerics import mixing
from pystanslab.numerics.bridge import cautious_mean

_LEAST_EFFECTIVE_DRAWS = 100
_MISSABLE_DRAWS = 3  # about as many as a region can be due, and get none
_WEAKEST_BOUND = 2.0
_MINOR_RUN = 0.002  # a share of its side that even wild weights leave harmless


@dataclass(frozen=True)
class Reweighted:
    verdict: Verdict
    pareto_k: float


@dataclass(frozen=True)
class _Side:
    log_change: float
    before: Floats  # each run's share of it
    after: Floats
    influence: list[Floats]  # of each run's draws on log_change
    pareto_k: float
    unseen: float  # about the share that lies beyond the heaviest draw


def reweight(
    verdict: Verdict,
    term: int,
    runs: Sequence[Run],
    ratios: Sequence[Floats],
    ceilings: Sequence[float],
) -> Reweighted | None:
    """From each run's log ratios of the new prior to the old. None if they cannot be trusted.

    `ceilings` has, for each run, a log ratio that is reached where its draws may not have gone.
    """
    if not all((each < math.inf).all() for each in ratios):
        return None
    absent, present = (
        _side(runs, ratios, [run.values.included[:, term] == side for run in runs], ceilings)
        for side in (False, True)
    )
    if verdict.is_bound:  # only the term's own slab has changed, so its absence is as it was
        bound = verdict.odds.log_bf10
        if present is None or min(bound, bound + present.log_change) < _WEAKEST_BOUND:
            return None
        odds = replace(verdict.odds, log_bf10=bound + present.log_change)
        return Reweighted(replace(verdict, odds=odds), present.pareto_k)
    if absent is None or present is None:
        return None
    variance = verdict.error**2 + absent.unseen**2 + present.unseen**2
    # The runs' own errors count by their new shares.
    shift = (present.after - absent.after) ** 2 - (present.before - absent.before) ** 2
    variance = max(variance + float(shift @ np.square([run.error for run in runs])), variance / 2)
    for run, one, other in zip(runs, present.influence, absent.influence, strict=True):
        series = (one - other).reshape(run.log_weights.shape) * run.log_weights.size
        if np.ptp(series) > 1e-12:
            variance += cautious_mean((series - series.mean()) ** 2) / mixing.ess_of_mean(series)
    log_bf10 = verdict.odds.log_bf10 + present.log_change - absent.log_change
    changed = Verdict(replace(verdict.odds, log_bf10=log_bf10), math.sqrt(variance))
    return Reweighted(changed, max(absent.pareto_k, present.pareto_k))


def _side(
    runs: Sequence[Run], ratios: Sequence[Floats], members: list[Bools], ceilings: Sequence[float]
) -> _Side | None:
    old = np.concatenate(
        [
            np.where(own, run.log_weights.ravel(), -np.inf)
            for run, own in zip(runs, members, strict=True)
        ]
    )
    new = old + np.concatenate(ratios)
    if not np.isfinite(new).any():
        return None
    ends = np.cumsum([len(own) for own in members])[:-1]
    before, after = special.softmax(old), special.softmax(new)
    if after @ after > 1 / _LEAST_EFFECTIVE_DRAWS and not np.array_equal(old, new):
        return None
    worst, unseen = -math.inf, 0.0
    for weights, logs, own in zip(np.split(after, ends), ratios, members, strict=True):
        if weights.sum() > _MINOR_RUN and logs[own].min() < logs[own].max():
            k, relative = mixing.pareto_k(logs[own]), special.softmax(logs[own]) * own.sum()
            if has_wild_weights(k, relative.max(), len(relative)):
                return None
            tail = (relative.max() - 1) / len(relative) / (1 - np.clip(k, 0, 0.9))
            worst, unseen = max(worst, k), unseen + weights.sum() * tail
    log_change = float(special.logsumexp(new) - special.logsumexp(old))
    if not np.array_equal(old, new):
        # Chains that missed a rare region with high ratios have tame weights, and are wrong.
        missed = _MISSABLE_DRAWS * np.add.reduceat(before**2, np.r_[0, ends])
        unseen = max(
            unseen, float(missed @ np.exp(np.minimum(np.subtract(ceilings, log_change), 50)))
        )
    return _Side(
        log_change,
        np.add.reduceat(before, np.r_[0, ends]),
        np.add.reduceat(after, np.r_[0, ends]),
        np.split(after - before, ends),
        worst,
        unseen,
    )
