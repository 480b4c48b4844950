"""Which likelihood a design gets."""

import numpy as np

from pystanslab.codegen.coordinates import Coordinates
from pystanslab.codegen.parameters import stan_names
from pystanslab.design.build import Design
from pystanslab.design.components import Component, Components, is_lone_intercept
from pystanslab.design.plan import choose_plan
from pystanslab.integrators.elimination import Elimination
from pystanslab.integrators.gaussian import GaussianRows, GaussianStrata
from pystanslab.integrators.gaussian_blocks import GaussianBlocks
from pystanslab.integrators.gaussian_crossed import GaussianCrossed
from pystanslab.integrators.grid import EvenGrid
from pystanslab.integrators.group_likelihood import Ungrouped, condition
from pystanslab.integrators.integrator import Integrator
from pystanslab.integrators.laplace import Laplace, Newton, rough_quadratics
from pystanslab.integrators.observations import observe
from pystanslab.integrators.quadrature import Quadrature
from pystanslab.spec.resolve import Spec


def choose_integrator(
    spec: Spec, coordinates: dict[str, Coordinates], components: Components
) -> Integrator:
    design = spec.design
    is_scalar = len(components) == 1 and components[0].grouping.relatedness is None
    if is_scalar and not design.family.is_log_concave:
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
        start = rough_quadratics(design, observations)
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
) -> Integrator:
    if design.has_constant_sigma:
        return GaussianStrata(design, coordinates["mu"], component)
    if (se := design.response.se) is None:
        return GaussianRows(design, coordinates["mu"], coordinates["sigma"], component)
    known = Coordinates(
        "sigma", np.empty(0), np.empty((0, 0)), np.log(se), np.empty((len(se), 0)), ()
    )
    return GaussianRows(design, coordinates["mu"], known, component)
