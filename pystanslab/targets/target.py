"""A submodel as something to run: its programs and its coordinates."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.codegen.coordinates import Coordinates, choose_coordinates
from pystanslab.codegen.fragments import Datum, Fragments, Program, render
from pystanslab.codegen.notation import model_notation
from pystanslab.codegen.parameters import Parameters, parameters_of
from pystanslab.design.fixed import INTERCEPT
from pystanslab.integrators.choose import choose_integrator
from pystanslab.integrators.integrator import Integrator
from pystanslab.integrators.laplace import NEWTON_STEPS, Laplace
from pystanslab.integrators.sampled import sampled
from pystanslab.numerics.adaptive import Axes
from pystanslab.priors.distributions import Positive
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.reduce import kept_columns, without
from pystanslab.spec.resolve import Coefficient, Spec


@dataclass(frozen=True)
class Target:
    submodel: Submodel
    parameters: Parameters
    integrator: Integrator
    for_mode: bool
    spec: Spec  # of the whole model; that of `parameters` lacks any zeroed coefficients

    def fragments(self, refinement: int) -> Fragments:
        prior = self.parameters.penalty() if self.for_mode else self.parameters.prior()
        fragments = model_notation(self.parameters) + self.parameters.declarations() + prior
        if not self.submodel.components:
            fragments += Fragments(method=("There are no group effects to integrate out.",))
        fragments += self.integrator.fragments(refinement) + self.parameters.explanation()
        if not (self.for_mode or self._may_favour_tiny_sigma):
            fragments += self.integrator.guard()
        if not self.spec.design.family.models_log:
            return fragments
        total = Datum(
            "real", "sum_log_y", self.spec.design.response.values.sum(), "of the response"
        )
        return fragments + Fragments(
            data=(total,), model=("target += -sum_log_y;  // from log y to y",)
        )

    @property
    def _may_favour_tiny_sigma(self) -> bool:
        given = self.spec.scales.get("sigma")
        return bool(
            given and isinstance(given.dist, Positive) and given.dist.at_zero == "unbounded"
        )

    def program(self, refinement: int) -> Program:
        claim = (
            "is minus the fit's objective"
            if self.for_mode
            else "integrates to the marginal likelihood"
        )
        fragments = self.fragments(refinement) + self.parameters.in_formula_coding()
        return render(fragments, f"The target {claim}.")

    def has(self, part: str | Coefficient, points: Floats) -> Bools:
        """For each point, whether this component or coefficient is in the model."""
        if isinstance(part, str):
            scale = self.parameters.scales.get(part)
            present, switches = scale is not None, self.axes([scale.switch] if scale else [])
        else:
            column = self.spec.design.fixed[part[0]].names.index(part[1])
            present, switches = (
                part not in self.submodel.zeroed,
                self.axes([f"on_{part[0]}"])[column : column + 1],
            )
        return np.logical_and.reduce(points[:, switches] > 0.5, axis=1) & present

    def exact(self, refinement: int) -> "Target":
        """With the group effects sampled, if they could only be integrated approximately."""
        if not isinstance(self.integrator, Laplace):
            return self
        return replace(
            self, integrator=sampled(self.integrator.newton, NEWTON_STEPS[refinement], 1)
        )

    def effects_program(self, refinement: int) -> Program:
        # Kept apart, since an error in generated quantities would spoil the sampler's draws.
        fragments = self.parameters.declarations() + self.integrator.effects(refinement)
        title = "Group effects, given the other parameters."
        return render(model_notation(self.parameters) + fragments, title)

    @functools.cached_property
    def transform(self) -> Program:
        """Computes the parameters on their own scales, and nothing else."""
        return render(self.parameters.declarations(), "Parameters on their own scales.")

    @property
    def log_axes(self) -> list[int]:
        """The coordinates that are logs of an SD or of a constant dispersion."""
        names = [scale.parameter for scale in self.parameters.scales.values()]
        names += [f"z_{dpar}" for dpar in self.parameters.spec.design.constant_dispersions]
        return self.axes(names)

    @property
    def sd_axes(self) -> list[int]:
        scales = self.parameters.scales
        return self.axes(scales[name].parameter for name in self.submodel.components)

    def frame(self, tails: Iterable[Coefficient]) -> Axes:
        """Beside the tails, the scales are skewed, and the intercept spreads as they grow."""
        natural, named = np.eye(self.transform.dimension), self.coefficient_axes
        for dpar, coordinates in self.parameters.coordinates.items():
            axes = self.axes([f"z_{dpar}"])
            natural[np.ix_(axes, axes)] = coordinates.basis
        skewed = [x for (dpar, name), x in named.items() if dpar != "mu" or name == INTERCEPT]
        return Axes(natural, [named[each] for each in tails], self.log_axes + skewed)

    @property
    def coefficient_axes(self) -> dict[Coefficient, int]:
        """Leaving out those that are log axes."""
        return {
            (dpar, name): axis
            for dpar, coordinates in self.parameters.coordinates.items()
            if dpar not in self.spec.design.constant_dispersions
            for name, axis in zip(coordinates.names, self.axes([f"z_{dpar}"]), strict=True)
        }

    def by_component(self, effects: Floats) -> dict[str, Floats]:
        """From all the effects, in the last axis and in the integrator's order."""
        components = self.integrator.components
        ends = np.cumsum([each.grouping.size for each in components])[:-1]
        parts = np.split(effects, ends, axis=-1)
        return {each.name: part for each, part in zip(components, parts, strict=True)}

    def axes(self, parameters: Iterable[str]) -> list[int]:
        """Their coordinates; any that this submodel lacks are passed over."""
        positions = self.transform.positions
        places = [positions[name] for name in parameters if name in positions]
        return [axis for place in places for axis in range(place.start, place.stop)]

    def place(self, values: Mapping[str, Floats | float], base: Floats | None = None) -> Floats:
        """A point with these parameters set; any that this submodel lacks are passed over."""
        point = np.zeros(self.transform.dimension) if base is None else base.copy()
        for name, position in self.transform.positions.items():
            point[position] = values.get(name, point[position])
        return point


def build_targets(
    spec: Spec, submodels: Sequence[Submodel], *, for_mode: bool = False
) -> list[Target]:
    """The work that depends only on the data is shared among the submodels."""
    shared = {dpar: choose_coordinates(spec, dpar) for dpar in spec.coefficients}

    @functools.cache
    def reduced(zeroed: tuple[Coefficient, ...]) -> tuple[Spec, dict[str, Coordinates]]:
        if not zeroed:
            return spec, shared
        kept = {
            dpar: each.keeping(kept_columns(spec, dpar, zeroed)) for dpar, each in shared.items()
        }
        return without(spec, zeroed), kept

    @functools.cache
    def integrator_of(zeroed: tuple[Coefficient, ...], components: tuple[str, ...]) -> Integrator:
        return choose_integrator(*reduced(zeroed), spec.design.components_among(components))

    targets = []
    for submodel in submodels:
        parameters = parameters_of(*reduced(submodel.zeroed), submodel, for_mode=for_mode)
        integrator = integrator_of(submodel.zeroed, submodel.components)
        if integrator.is_approximate and not (for_mode or parameters.declarations().parameters):
            parameters = replace(parameters, placeholder=True)
        targets.append(Target(submodel, parameters, integrator, for_mode, spec))
    return targets


def switchable(full: Target, submodel: Submodel) -> Target:
    """The target with every component, set to stand for a submodel by its last parameters."""
    return replace(full, parameters=full.parameters.switched_to(submodel))
