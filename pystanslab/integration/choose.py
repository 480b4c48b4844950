"""Which likelihood a design gets."""

import numpy as np

from pystanslab.design.build import Design
from pystanslab.design.components import Component, Components, is_lone_intercept
from pystanslab.design.plan import choose_plan
from pystanslab.integration.counts import Ungrouped, condition
from pystanslab.integration.elimination import Elimination
from pystanslab.integration.gaussian import GaussianRows, GaussianStrata
from pystanslab.integration.gaussian_blocks import GaussianBlocks
from pystanslab.integration.gaussian_crossed import GaussianCrossed
from pystanslab.integration.grid import EvenGrid
from pystanslab.integration.laplace import Laplace, Newton, rough_parabolas
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.observations import observe
from pystanslab.integration.quadrature import Quadrature
from pystanslab.program.coordinates import Coordinates
from pystanslab.program.parameters import stan_names
from pystanslab.spec.resolve import Spec


def choose_likelihood(
    spec: Spec, coordinates: dict[str, Coordinates], components: Components
) -> Likelihood:
    design = spec.design
    is_scalar = len(components) == 1 and components[0].grouping.relatedness is None
    if is_scalar and design.family.name == "student_t":
        return EvenGrid(observe(design, coordinates, components), components)
    if components and not is_lone_intercept(components):
        plan = choose_plan(components, constant_weights=design.has_constant_weights)
        elimination = Elimination(plan, stan_names(components, spec.codings))
        if design.family.is_normal:
            pooled = GaussianCrossed(design, coordinates, elimination)
            return (
                pooled if pooled.is_worthwhile else GaussianBlocks(design, coordinates, elimination)
            )
        observations = observe(design, coordinates, plan.components)
        start = rough_parabolas(design, observations)
        # On the identity link a full step cannot overshoot.
        longest = 100 * spec.scale.total_sd if design.link.name == "identity" else 2.0
        return Laplace(Newton(observations, elimination, start, longest))
    if design.family.is_normal:
        return _normal(design, coordinates, components[0] if components else None)
    observations = observe(design, coordinates, components)
    if not components:
        return Ungrouped(observations)
    return Quadrature(condition(design, observations, components[0].grouping), components)


def _normal(
    design: Design, coordinates: dict[str, Coordinates], component: Component | None
) -> Likelihood:
    if design.has_constant_sigma:
        return GaussianStrata(design, coordinates["mu"], component)
    if (se := design.response.se) is None:
        return GaussianRows(design, coordinates["mu"], coordinates["sigma"], component)
    known = Coordinates(
        "sigma", np.empty(0), np.empty((0, 0)), np.log(se), np.empty((len(se), 0)), ()
    )
    return GaussianRows(design, coordinates["mu"], known, component)
