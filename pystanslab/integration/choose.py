"""Which likelihood a design gets."""

from pystanslab.design.build import Design
from pystanslab.integration import counts
from pystanslab.integration.gaussian import GaussianRows, GaussianStrata
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.quadrature import Quadrature
from pystanslab.program.coordinates import Coordinates

_CONDITIONALS = {"binomial": counts.binomial, "poisson": counts.poisson}


def choose_likelihood(
    design: Design, coordinates: dict[str, Coordinates], components: tuple[str, ...]
) -> Likelihood:
    component = design.component_among(components)
    mean = coordinates["mu"]
    if design.has_constant_sigma:
        return GaussianStrata(design, mean, component)
    if design.family.name == "gaussian":
        return GaussianRows(design, mean, coordinates["sigma"], component)
    conditional = _CONDITIONALS[design.family.name](design, mean, component)
    return Quadrature(conditional) if component else counts.Ungrouped(conditional)
