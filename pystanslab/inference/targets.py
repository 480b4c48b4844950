"""A submodel as something to run: its programs, and where to start looking."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.integration.choose import choose_likelihood
from pystanslab.integration.likelihood import Likelihood
from pystanslab.priors.distributions import Positive
from pystanslab.program.fragments import Program, render
from pystanslab.program.parameters import Parameters, parameters_of, posterior_coordinates
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.resolve import Spec


@dataclass(frozen=True)
class Target:
    submodel: Submodel
    parameters: Parameters
    likelihood: Likelihood
    for_mode: bool = False

    def program(self, rung: int) -> Program:
        if self.for_mode:
            prior, title = self.parameters.penalty(), "The target is minus the fit's objective."
        else:
            prior, title = (
                self.parameters.prior(),
                "The target integrates to the marginal likelihood.",
            )
        return render(
            self.parameters.declarations() + prior + self.likelihood.fragments(rung), title
        )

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
        positions = self.transform.positions
        return [positions[name].start for name in names if name in positions]

    def starts(self) -> list[Floats]:
        """The data and the priors may each have a mode, with a deep valley between them."""
        coordinates = self.parameters.coordinates.values()
        by_data = {f"z_{each.dpar}": each.data_guess for each in coordinates}
        by_priors = {f"z_{each.dpar}": each.prior_guess for each in coordinates}
        scales = {s.parameter: s for s in self.parameters.scales.values() if s.pinned is None}
        usual = {name: scale.position_at(0.7) for name, scale in scales.items()}
        typical = {
            name: scale.position(scale.prior.dist.log_typical)
            for name, scale in scales.items()
            if isinstance(scale.prior.dist, Positive)
        }
        starts: list[Mapping[str, Floats | float]] = [usual, by_data | usual, typical]
        # Coefficients held far from the data leave a gap, which either tau or sigma can absorb.
        mean = self.parameters.coordinates["mu"]
        gap = mean.matrix @ (mean.prior_guess - mean.data_guess)
        width = math.sqrt(np.mean(gap**2)) / self.parameters.spec.scale.residual_sd
        if width > 1:
            starts.append(by_priors | usual)
            starts += [by_priors | usual | {n: s.position_at(width)} for n, s in scales.items()]
            if self.parameters.spec.design.has_constant_sigma:
                starts.append(by_priors | usual | {"z_sigma": math.log(width)})
        points = [self._point(start) for start in starts]
        return [
            point
            for index, point in enumerate(points)
            if all(np.abs(point - earlier).max(initial=0) > 1 for earlier in points[:index])
        ]

    def _point(self, values: Mapping[str, Floats | float]) -> Floats:
        point = np.zeros(self.transform.dimension)
        for name, position in self.transform.positions.items():
            point[position] = values.get(name, 0.0)
        return point


def build_targets(spec: Spec, submodels: list[Submodel]) -> list[Target]:
    """The work that depends only on the data is shared among the submodels."""
    shared = posterior_coordinates(spec)
    likelihoods = {
        components: choose_likelihood(spec.design, shared, components)
        for components in {submodel.components for submodel in submodels}
    }
    return [
        Target(submodel, parameters_of(spec, shared, submodel), likelihoods[submodel.components])
        for submodel in submodels
    ]
