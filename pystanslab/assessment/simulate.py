"""Parameters and effects drawn from the prior."""

import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.components import Components, correlated_blocks
from pystanslab.priors import laws
from pystanslab.spec.coding import coded_blocks
from pystanslab.spec.hypotheses import hypothesis_with
from pystanslab.spec.resolve import Coefficient, Spec

_VALUES_IN_A_BATCH = 1_000_000


@dataclass(frozen=True)
class States:
    """All that the response depends on, with a row for each draw."""

    coefficients: dict[str, Floats]  # by dpar
    effects: dict[str, Floats]  # by component; any that is missing is zero

    def __len__(self) -> int:
        return len(self.coefficients["mu"])

    def batches(self, rows: int) -> Iterator["States"]:
        size = batch_size(rows)
        for first in range(0, len(self), size):
            yield States(
                *(
                    {name: values[first : first + size] for name, values in part.items()}
                    for part in (self.coefficients, self.effects)
                )
            )


def batch_size(rows: int) -> int:
    return max(_VALUES_IN_A_BATCH // rows, 1)


def draw_states(
    spec: Spec, present: Collection[str], count: int, rng: np.random.Generator
) -> States:
    """From the prior, under the hypothesis with these tested terms."""
    design, submodel = spec.design, hypothesis_with(spec, tuple(present)).submodels[0]
    coefficients = {
        dpar: _coefficients(spec, dpar, submodel.zeroed, count, rng) for dpar in design.fixed
    }
    components = design.components_among(submodel.components)
    effects = _standard_effects(spec, components, count, rng)
    for each in components:
        prior = spec.scales[each.name]
        sds = laws.draw(prior.dist, count, rng)[:, None] ** (1 / prior.power)
        effects[each.name] *= sds * (np.exp(coefficients["sigma"]) if prior.relative else 1)
    for block, coding in coded_blocks(components, spec.codings):
        mixed = np.tensordot(coding, [effects[each.name] for each in block], axes=1)
        effects |= dict(zip((each.name for each in block), mixed, strict=True))
    return States(coefficients, effects)


def _coefficients(
    spec: Spec, dpar: str, zeroed: Collection[Coefficient], count: int, rng: np.random.Generator
) -> Floats:
    if dpar in spec.scales:
        prior = spec.scales[dpar]
        return np.log(prior.shift + laws.draw(prior.dist, count, rng).clip(1e-300, 1e300))[:, None]
    names, priors = spec.design.fixed[dpar].names, spec.coefficients[dpar]
    values = np.zeros((count, len(names)))
    for column, dist in priors.dists.items():
        if (dpar, names[column]) not in zeroed:
            values[:, column] = laws.draw(dist, count, rng)
    if joint := priors.default:
        own = list(joint.columns)
        values[:, own] = joint.mean[own]
        scores = rng.standard_normal((len(own), count)) - joint.root @ (values - joint.mean).T
        values[:, own] += np.linalg.solve(joint.root[:, own], scores).T
    return values


def _standard_effects(
    spec: Spec, components: Components, count: int, rng: np.random.Generator
) -> dict[str, Floats]:
    effects = {each.name: rng.standard_normal((count, each.grouping.size)) for each in components}
    for each in components:
        if each.grouping.relatedness is not None:
            effects[each.name] = effects[each.name] @ each.grouping.root.T
    for block in correlated_blocks(components):
        prior = spec.correlation_prior(block[0].grouping.name)
        roots = laws.draw_correlation_roots(prior, len(block), count, rng)
        mixed = roots @ np.stack([effects[each.name] for each in block], axis=1)
        effects |= dict(zip((each.name for each in block), mixed.swapaxes(0, 1), strict=True))
    return effects


def draw_present(spec: Spec, rng: np.random.Generator) -> tuple[str, ...]:
    switches = rng.random(len(spec.tested)) > [each.prob_zero for each in spec.tested.values()]
    return tuple(itertools.compress(spec.tested, switches))
