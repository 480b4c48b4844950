"""ArviZ's diagnostics on plain arrays. It is slow to import, so it is loaded on first use."""

import math
from typing import Any

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.runtime.threads import WARNING_FILTERS


def _statistic(name: str, values: Floats, **options: Any) -> Any:
    from arviz_stats.base import array_stats

    # Stuck chains give NaN, which the callers judge.
    with WARNING_FILTERS, np.errstate(all="ignore"):
        return getattr(array_stats, name)(values, **options)


def worst_rhat(points: Floats) -> float:
    """The largest R-hat in an array of chain by draw by parameter; infinite for a stuck chain."""
    rhats = _statistic("rhat", points, chain_axis=0, draw_axis=1)
    return float(np.max(np.nan_to_num(rhats, nan=math.inf, posinf=math.inf)))


def least_ess(points: Floats) -> float:
    """The smallest bulk or tail effective sample size."""
    bulk = _statistic("ess", points, chain_axis=0, draw_axis=1, method="bulk")
    tail = _statistic("ess", points, chain_axis=0, draw_axis=1, method="tail", prob=(0.05, 0.95))
    return float(np.nan_to_num(np.minimum(bulk, tail)).min())


def ess_of_mean(values: Floats) -> float:
    """The effective sample size for the mean of chain by draw values, capped at their number."""
    ess = np.nan_to_num(_statistic("ess", values, method="mean"), nan=1.0)
    return float(np.clip(ess, 1, values.size))


def pareto_k(log_ratios: Floats) -> float:
    """The shape of the upper tail of importance ratios; above 0.7 they cannot be trusted."""
    if len(log_ratios) < 30 or not np.isfinite(log_ratios).any():
        return math.inf
    relative = np.maximum(log_ratios - log_ratios.max(), -700)
    try:
        return float(_statistic("psislw", -relative)[1])  # psislw negates its input
    except ValueError:  # the tail is constant
        return -math.inf
