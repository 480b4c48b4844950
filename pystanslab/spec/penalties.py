"""The priors that a point estimate uses."""

from dataclasses import replace

from pystanslab.errors import PriorError
from pystanslab.priors.distributions import Discrete, Flat
from pystanslab.priors.placement import ScalePrior
from pystanslab.spec.resolve import CoefficientPriors, Spec


def has_penalties(spec: Spec) -> bool:
    """Whether a point estimate is MAP, and not ML."""
    given = [prior for each in spec.coefficients.values() for prior in each.given.values()]
    return bool(
        any(prior.penalises for prior in given)
        or any(map(spec.penalises, spec.scales))
        or spec.correlations
    )


def keep_penalties(spec: Spec) -> Spec:
    """The same model without its defaults, point masses and zero ridges."""
    coefficients = {
        dpar: CoefficientPriors({c: p for c, p in priors.given.items() if p.penalises}, None)
        for dpar, priors in spec.coefficients.items()
    }
    unpenalised = spec.defaulted.intersection(spec.design.dispersions)
    coefficients |= dict.fromkeys(sorted(unpenalised), CoefficientPriors({}, None))
    active = {name: prior for name, prior in spec.scales.items() if spec.penalises(name)}
    for name, prior in active.items():
        if isinstance(prior.dist, Discrete):
            raise PriorError(
                f"fit() cannot use the Discrete prior on {name!r}, which has no density to "
                "maximise. Use a continuous prior, or sample() or test_zero()."
            )
        if prior.dist.at_zero == "unbounded":
            raise PriorError(
                f"fit() cannot use {prior.dist} on {name!r}: its density is unbounded at zero, so "
                "there is no mode. Use a shape of at least 1, or sample() or test_zero()."
            )
    for group, dist in spec.correlations.items():
        if dist.eta < 1:
            raise PriorError(
                f"fit() cannot use {dist} on {group!r}: its density is unbounded at a correlation "
                "of 1, so there is no mode. Use an eta of at least 1, or sample() or test_zero()."
            )
    scales = {
        name: active.get(name, ScalePrior(Flat()))
        for name in spec.scales
        if name not in unpenalised
    }
    flat = frozenset(scales.keys() - active.keys())
    return replace(spec, coefficients=coefficients, scales=scales, defaulted=flat, codings={})


def without_priors(spec: Spec) -> Spec:
    """The likelihood alone, whose parameters can take any value that a draw has."""
    return replace(
        spec,
        coefficients=dict.fromkeys(spec.design.fixed, CoefficientPriors({}, None)),
        scales={each.name: ScalePrior(Flat()) for each in spec.design.components},
        correlations={},
        codings={},
    )
