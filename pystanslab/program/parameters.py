"""A submodel's parameters and priors: all of a program but its likelihood."""

from dataclasses import dataclass

from pystanslab.priors.distributions import Normal, RealLine, Ridge
from pystanslab.program import coefficient_priors
from pystanslab.program.coordinates import Coordinates
from pystanslab.program.fragments import Fragments
from pystanslab.program.scales import Scale
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.resolve import Spec

# The name in Stan of the random intercept's SD.
TAU = "tau"


@dataclass(frozen=True)
class Parameters:
    spec: Spec
    coordinates: dict[str, Coordinates]  # by dpar
    scales: dict[str, Scale]  # by dpar or component

    def declarations(self) -> Fragments:
        fragments = sum((each.declaration() for each in self.coordinates.values()), Fragments())
        if "sigma" in self.coordinates and self.spec.design.has_constant_sigma:
            fragments += Fragments(transformed=("real sigma = exp(b_sigma[1]);  // residual SD",))
        return sum((scale.declaration() for scale in self.scales.values()), fragments)

    def prior(self) -> Fragments:
        """The whole normalised prior, as a density of the unconstrained parameters."""
        fragments = Fragments(model=("// Priors, with every constant kept",))
        for dpar, coordinates in self.coordinates.items():
            fragments += coefficient_priors.given_priors(dpar, _proper_priors(self.spec, dpar))
            if default := self.spec.coefficients[dpar].default:
                fragments += coefficient_priors.default_prior(coordinates, default)
            fragments += coefficient_priors.jacobian(coordinates)
        for scale in self.scales.values():
            fragments += scale.density() + scale.jacobian()
        return fragments

    def penalty(self) -> Fragments:
        """The priors that were given, each once, on its own scale and with no Jacobian."""
        fragments = Fragments()
        for dpar, priors in self.spec.coefficients.items():
            fragments += coefficient_priors.given_priors(dpar, priors.dists)
        return sum((scale.density() for scale in self.scales.values()), fragments)


def parameters_of(
    spec: Spec, coordinates: dict[str, Coordinates], submodel: Submodel
) -> Parameters:
    # Dispersions come first, since a relative SD is defined from sigma.
    names = {dpar: dpar for dpar in spec.design.fixed if dpar in spec.scales}
    names |= dict.fromkeys(submodel.components, TAU)
    scales = {}
    for name, stan_name in names.items():
        prior = spec.scales[name]
        unit = 1.0 if prior.relative else spec.scale.residual_sd
        scales[name] = Scale(stan_name, prior, unit, submodel.pinned.get(name))
    return Parameters(spec, coordinates, scales)


def _proper_priors(spec: Spec, dpar: str) -> dict[int, RealLine]:
    return {
        column: Normal(0, dist.lam**-0.5) if isinstance(dist, Ridge) else dist
        for column, dist in spec.coefficients[dpar].dists.items()
    }
