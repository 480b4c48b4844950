"""A spec with some of its priors made wider or narrower."""

import math
from dataclasses import dataclass, replace

from pystanslab.design.components import correlated_blocks
from pystanslab.spec.resolve import Coefficient, CoefficientPriors, Spec


@dataclass(frozen=True)
class Stretch:
    """Some priors that change together."""

    label: str
    scales: tuple[str, ...] = ()
    coefficients: tuple[Coefficient, ...] = ()
    correlated_group: str | None = None
    slab_of: str | None = None  # a tested term

    def applied(self, spec: Spec, factor: float) -> Spec:
        """An SD's prior is stretched on the SD's scale, whichever it was given on."""
        scales, correlations = dict(spec.scales), dict(spec.correlations)
        for name in self.scales:
            prior = scales[name]
            scales[name] = replace(prior, dist=prior.dist.stretched(factor**prior.power))
        if (group := self.correlated_group) is not None:
            correlations[group] = spec.correlation_prior(group).stretched(factor)
        coefficients = {dpar: self._coefficients(spec, dpar, factor) for dpar in spec.coefficients}
        return replace(spec, scales=scales, correlations=correlations, coefficients=coefficients)

    def log_ratio_at_centre(self, factor: float) -> float:
        """Of the stretched density to the original, at zero or at a coefficient's centre."""
        return -(len(self.scales) + len(self.coefficients)) * math.log(factor)

    def _coefficients(self, spec: Spec, dpar: str, factor: float) -> CoefficientPriors:
        priors = spec.coefficients[dpar]
        chosen = [(dpar, name) in self.coefficients for name in spec.design.fixed[dpar].names]
        given = {
            column: replace(prior, dist=prior.dist.stretched(factor)) if chosen[column] else prior
            for column, prior in priors.given.items()
        }
        joint = priors.default
        if joint and chosen[joint.columns[0]]:
            joint = replace(joint, root=joint.root / factor)
        return CoefficientPriors(given, joint)


def slab_stretches(spec: Spec) -> list[Stretch]:
    return [
        Stretch(name, each.components, each.coefficients, slab_of=name)
        for name, each in spec.tested.items()
    ]


def nuisance_stretches(spec: Spec) -> list[Stretch]:
    design, found = spec.design, []
    tested = {part for each in spec.tested.values() for part in each.parts}
    for dpar, fixed in design.fixed.items():
        label = dpar if dpar in design.constant_dispersions else f"coefficients of {dpar}"
        if dpar in spec.scales:
            found.append(Stretch(label, scales=(dpar,)))
        elif own := tuple((dpar, name) for name in fixed.names if (dpar, name) not in tested):
            found.append(Stretch(label, coefficients=own))
    untested = [each.name for each in design.components if each.name not in tested]
    found += [Stretch(f"SD of {name}", scales=(name,)) for name in untested]
    groups = dict.fromkeys(block[0].grouping.name for block in correlated_blocks(design.components))
    return found + [Stretch(f"correlations of {name}", correlated_group=name) for name in groups]
