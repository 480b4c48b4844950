"""A submodel's parameters and priors: all of a program but its likelihood."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.codegen import coefficient_priors
from pystanslab.codegen.coordinates import Coordinates
from pystanslab.codegen.correlations import CENTRED, Correlation, PartialCorrelations, SpherePoints
from pystanslab.codegen.fragments import Fragments, Parameter
from pystanslab.codegen.scales import Scale
from pystanslab.design.components import Components, correlated_blocks
from pystanslab.priors.distributions import Normal, RealLine, Ridge
from pystanslab.spec.coding import Codings, coded_blocks, is_recoded
from pystanslab.spec.defaults import DEFAULT_CORRELATION_PRIOR, typical_dispersion
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.resolve import Spec

_PLACEHOLDER = ()
_COORDINATES = """
    Every parameter is declared unconstrained. A z is a vector of coefficients b, centred and
    scaled, and a w stands for an SD, a dispersion or a correlation matrix.
"""
_SWITCHES = """
    A tested part is multiplied by its indicator, whose name starts with on_ and which is 0 or 1.
"""


@dataclass(frozen=True)
class StanNames:
    """Numbered within a submodel, so that submodels of one shape share a program."""

    sds: dict[str, str]  # by component
    correlations: dict[str, str]  # by the first component of each block
    codings: dict[str, Floats]  # likewise, where its priors have a coding of their own


def stan_names(components: Components, codings: Codings) -> StanNames:
    coded = dict(coded_blocks(components, codings))
    changed = [
        x for block, own in coded.items() for x in itertools.compress(block, is_recoded(own))
    ]
    numbered = len(components) > 1
    return StanNames(
        {
            each.name: "tau" + f"_{n}" * numbered + CENTRED * (each in changed)
            for n, each in enumerate(components, start=1)
        },
        {
            block[0].name: f"cor_{n}" + CENTRED * (block in coded)
            for n, block in enumerate(correlated_blocks(components), start=1)
        },
        {block[0].name: coding for block, coding in coded.items()},
    )


@dataclass(frozen=True)
class Parameters:
    spec: Spec
    coordinates: dict[str, Coordinates]  # by dpar
    scales: dict[str, Scale]  # by dpar or component
    correlations: tuple[Correlation, ...]
    placeholder: bool = False  # a parameter that does nothing, for a sampler that must have one
    is_switchable: bool = False  # the settings are then parameters too, after the others

    def declarations(self) -> Fragments:
        fragments = self._declarations()
        if not self.is_switchable:
            return fragments
        settings = tuple(
            Parameter(each.name, each.comment, size if np.ndim(each.value) else None, str(size))
            for each in fragments.data
            if each.is_setting and (size := np.size(each.value))
        )
        data = tuple(each for each in fragments.data if not each.is_setting)
        return replace(fragments, data=data, parameters=fragments.parameters + settings)

    def explanation(self) -> Fragments:
        """How the program's parameters stand for the model's, for the opening comment."""
        return Fragments(method=(_COORDINATES, *[_SWITCHES] * self.is_switchable))

    def settings(self) -> Floats:
        return np.hstack([each.value for each in self._declarations().data if each.is_setting])

    def switched_to(self, submodel: Submodel) -> "Parameters":
        """From the parameters of the model with every component."""
        tested = {name for each in self.spec.tested.values() for name in each.components}
        absent = tuple(tested.difference(submodel.components))
        scales = {
            name: replace(
                each,
                on=name not in absent if name in tested else None,
                pinned=submodel.pinned.get(name, each.pinned),
            )
            for name, each in self.scales.items()
        }
        correlations = tuple(replace(each, absent=absent) for each in self.correlations)
        placeholder = not set(self._labels()) - {_PLACEHOLDER}
        spiked = {dpar for each in self.spec.tested.values() for dpar, _ in each.coefficients}
        coordinates = {
            dpar: replace(
                each, on=tuple((dpar, name) not in submodel.zeroed for name in each.names)
            )
            if dpar in spiked
            else each
            for dpar, each in self.coordinates.items()
        }
        return Parameters(self.spec, coordinates, scales, correlations, placeholder, True)

    def embed(
        self, reduced: "Parameters", points: Floats, rng: np.random.Generator
    ) -> tuple[Bools, Floats]:
        """Which coordinates a submodel has, and its points in these coordinates."""
        columns = dict(zip(reduced._labels(), points.T, strict=True))
        columns[_PLACEHOLDER] = rng.standard_normal(len(points))
        held: dict[tuple[object, ...], float] = {
            (dpar, name): each.zero_at(column)
            for dpar, each in self.coordinates.items()
            for column, name in enumerate(each.names)
        }
        embedded = [
            columns.get(label, np.full(len(points), held.get(label, 0.0)))
            for label in self._labels()
        ]
        return np.array([label in columns for label in self._labels()]), np.column_stack(embedded)

    def _labels(self) -> list[tuple[object, ...]]:
        """What each coordinate stands for, in terms that do not depend on the submodel."""
        labels: list[tuple[object, ...]] = [
            (dpar, name) for dpar, each in self.coordinates.items() for name in each.names
        ]
        labels += [_PLACEHOLDER] * self.placeholder
        labels += [(name,) for name, each in self.scales.items() if each.pinned is None]
        for each in self.correlations:
            labels += [
                (each.components[i], each.components[j]) for i, j in zip(*each.entries, strict=True)
            ]
        return labels

    def _declarations(self) -> Fragments:
        fragments = sum((each.declaration() for each in self.coordinates.values()), Fragments())
        if self.placeholder:
            fragments += Fragments(parameters=(Parameter("placeholder", "integrates to 1"),))
        for dpar in self.spec.design.constant_dispersions:
            if dpar in self.coordinates:
                value = self.spec.design.family.dispersions[dpar].from_log(f"b_{dpar}[1]")
                fragments += Fragments(transformed=(f"real {dpar} = {value};",))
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
            fragments += coefficient_priors.given_priors(
                dpar, proper_priors(self.spec, dpar), switched=coordinates.on is not None
            )
            if default := self.spec.coefficients[dpar].default:
                fragments += coefficient_priors.default_prior(coordinates, default)
            fragments += coefficient_priors.jacobian(coordinates)
        for each in self._random_structure:
            assert isinstance(each, Scale | PartialCorrelations)
            fragments += each.density() + each.jacobian()
        return fragments

    def in_formula_coding(self) -> Fragments:
        """Generates the SDs and correlations of each centred term as the formula has them."""
        parts = (
            each.in_formula_coding([self.scales[name].name for name in each.components])
            for each in self.correlations
            if each.coding is not None
        )
        return sum(parts, Fragments())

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
        dpar: Scale(
            dpar,
            spec.scales[dpar],
            typical_dispersion(design, dpar, unit),
            submodel.pinned.get(dpar),
        )
        for dpar in design.fixed
        if dpar in spec.scales
    }
    components = design.components_among(submodel.components)
    names = stan_names(components, spec.codings)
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
            coding=names.codings.get(block[0].name),
        )
        for block in correlated_blocks(components)
    )
    return Parameters(spec, coordinates, scales, correlations)


def proper_priors(spec: Spec, dpar: str) -> dict[int, RealLine]:
    return {
        column: Normal(0, dist.lam**-0.5) if isinstance(dist, Ridge) else dist
        for column, dist in spec.coefficients[dpar].dists.items()
    }
