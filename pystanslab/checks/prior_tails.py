"""Priors with mass where the likelihood has levelled off, too far out to be computed.

That mass belongs in the evidence. No check on the draws would show its loss, since no draw gets
there.
"""

from pystanslab.checks.exact_levels import require_bounded_spread
from pystanslab.checks.origins import require_near_origin
from pystanslab.checks.separation import can_fit_every_row
from pystanslab.checks.ties import require_no_spike
from pystanslab.errors import PriorError, listing
from pystanslab.priors.distributions import Positive
from pystanslab.priors.laws import share_above
from pystanslab.priors.placement import ScalePrior
from pystanslab.spec.resolve import Spec

_LARGE_SD, _LARGEST_SD = 10.0, 1e4  # on the link scale
_LARGEST_DISPERSION = 1e300
# The mass that may lie beyond those limits, as a share of the mass on large SDs, and as a share of
# the whole prior of a dispersion.
_LOST_SDS, _LOST_DISPERSIONS = 0.01, 0.002


def require_reachable(spec: Spec, *, is_test: bool) -> None:
    tested = [name for each in spec.tested.values() for name in each.components if is_test]
    require_near_origin(spec, tested)
    require_bounded_spread(spec)
    design, given = spec.design, spec.scales.keys() - spec.defaulted
    for dpar in given & design.family.dispersions.keys():
        lost = _share_above(spec.scales[dpar], _LARGEST_DISPERSION)
        if design.family.dispersions[dpar].has_limit and lost > _LOST_DISPERSIONS:
            raise PriorError(
                f"The prior on {dpar} has {lost:.1%} of its mass above {_LARGEST_DISPERSION:g}, "
                "where the data cannot rule it out and no number can hold it. Give it a lighter "
                "tail, such as LogNormal(1, 2)."
            )
    require_no_spike(spec)
    if not design.family.is_count:
        return
    heavy = []
    for each in (component for component in design.components if component.name in given):
        prior, unit = spec.scales[each.name], 1 / each.spread(design.response.trials)
        large, lost = (_share_above(prior, unit * sd) for sd in (_LARGE_SD, _LARGEST_SD))
        heavy += [each] * (lost > _LOST_SDS * large)
    if heavy and any(can_fit_every_row(design, x) for x in {tuple(heavy), *zip(heavy)}):
        raise PriorError(
            f"Huge effects of {listing([each.name for each in heavy])} would fit every row, as "
            "when no group has both outcomes, so the data set no upper limit to the SD. Its prior "
            f"reaches far beyond {_LARGEST_SD:,.0f} on the link scale, and that tail would decide "
            "the result. Give it a lighter one, such as sd_prior(HalfCauchy(1), ...)."
        )


def _share_above(prior: ScalePrior, value: float) -> float:
    return share_above(prior.dist, value**prior.power) if isinstance(prior.dist, Positive) else 0.0
