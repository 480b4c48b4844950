"""A submodel as something to run: its programs and its coordinates."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.integration.choose import choose_likelihood
from pystanslab.integration.laplace import NEWTON_STEPS, Laplace
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.sampled import Sampled
from pystanslab.program.coordinates import choose_coordinates
from pystanslab.program.fragments import Fragments, Program, render
from pystanslab.program.parameters import Parameters, parameters_of
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Target:
    submodel: Submodel
    parameters: Parameters
    likelihood: Likelihood
    for_mode: bool

    def fragments(self, rung: int) -> Fragments:
        prior = self.parameters.penalty() if self.for_mode else self.parameters.prior()
        return self.parameters.declarations() + prior + self.likelihood.fragments(rung)

    def program(self, rung: int) -> Program:
        claim = (
            "is minus the fit's objective"
            if self.for_mode
            else "integrates to the marginal likelihood"
        )
        return render(self.fragments(rung), f"The target {claim}.")

    def presence(self, points: Floats) -> Bools:
        """For each point, which of the design's components it has."""
        scales, components = self.parameters.scales, self.parameters.spec.design.components
        found = np.zeros((len(points), len(components)), dtype=bool)
        for column, name in enumerate(each.name for each in components):
            if name in scales:
                found[:, column] = (points[:, self.axes([scales[name].switch])] > 0.5).all(axis=1)
        return found

    def exact(self, rung: int) -> "Target":
        """With the group effects sampled, if they could only be integrated approximately."""
        if not isinstance(self.likelihood, Laplace):
            return self
        return replace(self, likelihood=Sampled(self.likelihood.newton, NEWTON_STEPS[rung], 1))

    def effects_program(self, rung: int) -> Program:
        # Kept apart, since an error in generated quantities would spoil the sampler's draws.
        fragments = self.parameters.declarations() + self.likelihood.effects(rung)
        return render(fragments, "Group effects, given the other parameters.")

    @functools.cached_property
    def transform(self) -> Program:
        """Computes the parameters on their own scales, and nothing else."""
        return render(self.parameters.declarations(), "Parameters on their own scales.")

    @property
    def log_axes(self) -> list[int]:
        """The coordinates that are logs of an SD or of sigma."""
        names = [scale.parameter for scale in self.parameters.scales.values()]
        if self.parameters.spec.design.has_constant_sigma:
            names.append("z_sigma")
        return self.axes(names)

    @property
    def sd_axes(self) -> list[int]:
        scales = self.parameters.scales
        return self.axes(scales[name].parameter for name in self.submodel.components)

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
    likelihoods = {
        components: choose_likelihood(spec.design, shared, spec.design.components_among(components))
        for components in {submodel.components for submodel in submodels}
    }
    targets = []
    for submodel in submodels:
        parameters = parameters_of(spec, shared, submodel, for_mode=for_mode)
        likelihood = likelihoods[submodel.components]
        if isinstance(likelihood, Laplace) and not (
            for_mode or parameters.declarations().parameters
        ):
            parameters = replace(parameters, placeholder=True)
        targets.append(Target(submodel, parameters, likelihood, for_mode))
    return targets


def switchable(full: Target, submodel: Submodel) -> Target:
    """The target with every component, set to stand for a submodel by its last parameters."""
    return replace(full, parameters=full.parameters.switched_to(submodel))
