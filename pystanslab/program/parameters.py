"""A submodel's parameters and priors: all of a program but its likelihood."""

from dataclasses import dataclass

from pystanslab.design.components import Components, correlated_blocks
from pystanslab.priors.distributions import Normal, RealLine, Ridge
from pystanslab.program import coefficient_priors
from pystanslab.program.coordinates import Coordinates
from pystanslab.program.correlations import Correlation, PartialCorrelations, SpherePoints
from pystanslab.program.fragments import Fragments, Parameter
from pystanslab.program.scales import Scale
from pystanslab.spec.defaults import DEFAULT_CORRELATION_PRIOR
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class StanNames:
    """Numbered within a submodel, so that submodels of one shape share a program."""

    sds: dict[str, str]  # by component
    correlations: dict[str, str]  # by the first component of each block


def stan_names(components: Components) -> StanNames:
    numbered = len(components) > 1
    return StanNames(
        {each.name: "tau" + f"_{n}" * numbered for n, each in enumerate(components, start=1)},
        {block[0].name: f"cor_{n}" for n, block in enumerate(correlated_blocks(components), 1)},
    )


@dataclass(frozen=True)
class Parameters:
    spec: Spec
    coordinates: dict[str, Coordinates]  # by dpar
    scales: dict[str, Scale]  # by dpar or component
    correlations: tuple[Correlation, ...]
    placeholder: bool = False  # a parameter that does nothing, for a sampler that must have one

    def declarations(self) -> Fragments:
        fragments = sum((each.declaration() for each in self.coordinates.values()), Fragments())
        if self.placeholder:
            fragments += Fragments(parameters=(Parameter("placeholder", "integrates to 1"),))
        if "sigma" in self.coordinates and self.spec.design.has_constant_sigma:
            fragments += Fragments(transformed=("real sigma = exp(b_sigma[1]);  // residual SD",))
        return sum((each.declaration() for each in self._random_structure), fragments)

    @property
    def _random_structure(self) -> list[Scale | Correlation]:
        return [*self.scales.values(), *self.correlations]

    def prior(self) -> Fragments:
        """The whole normalised prior, as a density of the unconstrained parameters."""
        fragments = Fragments(model=("// Priors, with every constant kept",))
        if self.placeholder:
            fragments += Fragments(model=("target += std_normal_lpdf(placeholder);",))
        for dpar, coordinates in self.coordinates.items():
            fragments += coefficient_priors.given_priors(dpar, _proper_priors(self.spec, dpar))
            if default := self.spec.coefficients[dpar].default:
                fragments += coefficient_priors.default_prior(coordinates, default)
            fragments += coefficient_priors.jacobian(coordinates)
        for each in self._random_structure:
            assert isinstance(each, Scale | PartialCorrelations)
            fragments += each.density() + each.jacobian()
        return fragments

    def penalty(self) -> Fragments:
        """The priors that were given, each once, on its own scale and with no Jacobian."""
        fragments = Fragments()
        for dpar, priors in self.spec.coefficients.items():
            fragments += coefficient_priors.given_priors(dpar, priors.dists)
        return sum((each.density() for each in self._random_structure), fragments)


def parameters_of(
    spec: Spec, coordinates: dict[str, Coordinates], submodel: Submodel, *, for_mode: bool
) -> Parameters:
    design, unit = spec.design, spec.scale.residual_sd
    # Dispersions come first, since a relative SD is defined from sigma.
    scales = {
        dpar: Scale(dpar, spec.scales[dpar], unit, submodel.pinned.get(dpar))
        for dpar in design.fixed
        if dpar in spec.scales
    }
    components = design.components_among(submodel.components)
    names = stan_names(components)
    for component in components:
        name, prior = component.name, spec.scales[component.name]
        size = (1.0 if prior.relative else unit) / component.spread(design.response.trials)
        scales[name] = Scale(names.sds[name], prior, size, submodel.pinned.get(name))
    default = None if for_mode else DEFAULT_CORRELATION_PRIOR
    correlations = tuple(
        (SpherePoints if for_mode else PartialCorrelations)(
            names.correlations[block[0].name],
            tuple(component.name for component in block),
            spec.correlations.get(block[0].grouping.name, default),
        )
        for block in correlated_blocks(components)
    )
    return Parameters(spec, coordinates, scales, correlations)


def _proper_priors(spec: Spec, dpar: str) -> dict[int, RealLine]:
    return {
        column: Normal(0, dist.lam**-0.5) if isinstance(dist, Ridge) else dist
        for column, dist in spec.coefficients[dpar].dists.items()
    }
