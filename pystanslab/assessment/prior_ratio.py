"""The ratio of two specs' prior densities at the same draws."""

import math
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.components import correlated_blocks
from pystanslab.priors import laws
from pystanslab.priors.distributions import Discrete, Distribution, Uniform
from pystanslab.spec.coding import covariances
from pystanslab.spec.defaults import JointNormal
from pystanslab.spec.resolve import Spec
from pystanslab.targets.values import Values

_WIDENING = 0.4


def widened(values: Values) -> Values:
    """The draws moved away from their mean; an SD only upwards. Zeros stay."""

    def moved(draws: Floats) -> Floats:
        centre = draws.sum(axis=0) / np.maximum(np.count_nonzero(draws, axis=0), 1)
        return draws + _WIDENING * (draws - centre) * (draws != 0)

    coefficients = {dpar: moved(draws) for dpar, draws in values.coefficients.items()}
    return replace(values, coefficients=coefficients, sds=np.maximum(values.sds, moved(values.sds)))


def log_prior_ratio(new: Spec, old: Spec, values: Values) -> Floats:
    """NaN if the new prior has mass where the old one has none."""
    with np.errstate(all="ignore"):
        parts = (_scales, _coefficients, _correlations)
        return np.sum([part(new, old, values) for part in parts], axis=0)


def _ratio(new: Distribution | Discrete, old: Distribution | Discrete, x: Floats) -> Floats:
    if isinstance(new, Discrete) or isinstance(old, Discrete) or _reaches_further(new, old):
        return np.full(len(x), math.nan)
    return laws.log_density(new, x) - laws.log_density(old, x)


def _reaches_further(new: Distribution, old: Distribution) -> bool:
    if isinstance(new, Uniform) and isinstance(old, Uniform):
        return new.lower < old.lower or new.upper > old.upper
    return False


def _scales(new: Spec, old: Spec, values: Values) -> Floats:
    sizes = dict(zip((each.name for each in old.design.components), values.sds.T, strict=True))
    sizes |= {d: np.exp(values.coefficients[d][:, 0]) for d in old.design.constant_dispersions}
    total = np.zeros(len(values.sds))
    for name, prior in old.scales.items():
        if new.scales[name] != prior:
            size = sizes[name] / (sizes["sigma"] if prior.relative else 1) - prior.shift
            x = size**prior.power
            total += np.where(
                values.has(old, name), _ratio(new.scales[name].dist, prior.dist, x), 0
            )
    return total


def _coefficients(new: Spec, old: Spec, values: Values) -> Floats:
    total = np.zeros(len(values.sds))
    for dpar, before in old.coefficients.items():
        after, draws = new.coefficients[dpar], values.coefficients[dpar]
        for column, dist in before.dists.items():
            if (changed := after.given[column].dist) != dist:
                present = values.has(old, (dpar, old.design.fixed[dpar].names[column]))
                total += np.where(present, _ratio(changed, dist, draws[:, column]), 0)
        if after.default and before.default and after.default is not before.default:
            total += _joint(after.default, draws) - _joint(before.default, draws)
    return total


def _joint(prior: JointNormal, draws: Floats) -> Floats:
    return prior.log_determinant - np.sum(((draws - prior.mean) @ prior.root.T) ** 2, axis=1) / 2


def _correlations(new: Spec, old: Spec, values: Values) -> Floats:
    total = np.zeros(len(values.sds))
    for block in correlated_blocks(old.design.components):
        group, size = block[0].grouping.name, len(block)
        after, before = new.correlation_prior(group), old.correlation_prior(group)
        if after == before:
            continue
        # An absent component has correlations of zero, which leave the determinant alone.
        matrices = covariances(old.design, block, np.ones_like(values.sds), values.correlations)
        volumes = [
            laws.lkj_log_volume(after, n) - laws.lkj_log_volume(before, n) for n in range(size + 1)
        ]
        present = np.sum([values.has(old, each.name) for each in block], axis=0)
        total += (after.eta - before.eta) * np.linalg.slogdet(matrices)[1] - np.take(
            volumes, present
        )
    return total
