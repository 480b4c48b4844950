"""The default estimator of a marginal likelihood: importance sampling on Sobol' points."""

import math

import numpy as np

from pystanslab.estimators.diagnostics import MAX_NON_FINITE, Diagnostics, is_harmless
from pystanslab.estimators.explore import Approximation
from pystanslab.numerics import mixing, sobol
from pystanslab.numerics.importance import Weighted, weigh
from pystanslab.numerics.odds import Estimate
from pystanslab.numerics.proposal import CHOICES
from pystanslab.targets.marginal import Marginal

_LEAST_EFFICIENCY = 0.25
_LEAST_DRAWS, _LEAST_IF_AWKWARD = 230, 2000
_DRAWS_TIMES_ERROR = 2.5  # so that a region with mass near the error is unlikely to go unseen
_FINITE_VARIANCE_K = 0.5
_PATIENCE = 2000  # if Pareto k is still high after this many draws, the bridge is used
_LEAST_VARIANCE_SHARE = 0.2


def _draws_to_trust(efficiency: float) -> float:
    """A poor proposal needs more draws, since a short run looks good if it misses large weights."""
    return _LEAST_DRAWS / efficiency**3


def sample_importance(
    density: Marginal,
    approximation: Approximation,
    wanted_error: float,
    budget: int,
    rng: np.random.Generator,
) -> tuple[Weighted, Estimate, Diagnostics] | None:
    """Draw until the error is `wanted_error` or the budget is spent.

    Returns None if the weights cannot be trusted, so that chains and the full bridge are needed.
    """
    proposal, efficiency = approximation.proposal, approximation.pilot.efficiency
    source, drawn = sobol.EvenPoints(proposal.dimension + CHOICES, rng), None
    # Sobol' points do not reduce the variance that comes from sampled effects.
    least_share = 1.0 if density.noise_size else _LEAST_VARIANCE_SHARE
    wanted = max(
        _draws_to_trust(efficiency),
        _DRAWS_TIMES_ERROR / wanted_error,
        _LEAST_IF_AWKWARD * approximation.is_awkward,
    )
    while efficiency >= _LEAST_EFFICIENCY:
        count = sobol.whole_blocks(min(wanted, budget))
        points = proposal.at(source.take(count - (len(drawn.points) if drawn else 0)))
        fresh = weigh(density.values, proposal, points)
        drawn = drawn + fresh if drawn else fresh
        efficiency, largest = drawn.efficiency, float(count * drawn.weights.max())
        non_finite = int(np.sum(~np.isfinite(drawn.log_ratios)))
        if non_finite > MAX_NON_FINITE * count:
            return None
        k = math.nan if is_harmless(largest, count) else mixing.pareto_k(drawn.log_ratios)
        if k > _FINITE_VARIANCE_K and count >= _PATIENCE:
            return None
        if k > _FINITE_VARIANCE_K or count < _draws_to_trust(efficiency):
            if count >= budget:
                return None
            wanted = 2 * count if k > _FINITE_VARIANCE_K else 1.25 * count
            continue
        estimate = sobol.estimate(drawn, least_share)
        # A little under the target, to leave room for the error of integration.
        excess = estimate.error / (0.95 * wanted_error)
        if excess <= 1 or count >= budget:
            checks = Diagnostics(
                sampler="importance",
                proposal_draws=count,
                efficiency=efficiency,
                pareto_k=k,
                largest_weight=largest,
                non_finite=non_finite,
            )
            return drawn, estimate, checks
        wanted = count * min(max(excess ** (2 if density.noise_size else 1.6), 1.25), 4)
    return None
