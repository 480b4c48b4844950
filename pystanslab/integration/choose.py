"""Which likelihood a design gets."""

from pystanslab.design.build import Design
from pystanslab.design.components import Components, is_lone_intercept
from pystanslab.integration.counts import Ungrouped, condition
from pystanslab.integration.elimination import Elimination
from pystanslab.integration.gaussian import GaussianRows, GaussianStrata
from pystanslab.integration.gaussian_blocks import GaussianBlocks
from pystanslab.integration.laplace import Laplace, Newton, rough_parabolas
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.observations import observe
from pystanslab.integration.plan import choose_plan
from pystanslab.integration.quadrature import Quadrature
from pystanslab.program.coordinates import Coordinates
from pystanslab.program.parameters import stan_names


def choose_likelihood(
    design: Design, coordinates: dict[str, Coordinates], components: Components
) -> Likelihood:
    mean = coordinates["mu"]
    if components and not is_lone_intercept(components):
        elimination = Elimination(choose_plan(components), stan_names(components))
        if design.family.name == "gaussian":
            return GaussianBlocks(design, coordinates, elimination)
        observations = observe(design, mean, elimination.plan.components)
        return Laplace(Newton(observations, elimination, rough_parabolas(design, observations)))
    component = components[0] if components else None
    if design.has_constant_sigma:
        return GaussianStrata(design, mean, component)
    if design.family.name == "gaussian":
        return GaussianRows(design, mean, coordinates["sigma"], component)
    observations = observe(design, mean, components)
    if component is None:
        return Ungrouped(observations)
    return Quadrature(condition(design, observations, component.grouping), components)
