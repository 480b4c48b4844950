"""A submodel as something to run: its programs and its coordinates."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Bools, Floats
from pystanslab.design.fixed import INTERCEPT
from pystanslab.evidence.adapt import Frame
from pystanslab.integration.choose import choose_likelihood
from pystanslab.integration.laplace import NEWTON_STEPS, Laplace
from pystanslab.integration.likelihood import Likelihood
from pystanslab.integration.sampled import sampled
from pystanslab.priors.distributions import Positive
from pystanslab.program.coordinates import Coordinates, choose_coordinates
from pystanslab.program.fragments import Datum, Fragments, Program, render
from pystanslab.program.parameters import Parameters, parameters_of
from pystanslab.spec.hypotheses import Submodel
from pystanslab.spec.reduce import kept_columns, without
from pystanslab.spec.resolve import Coefficient, Spec


@dataclass(frozen=True)
class Target:
    submodel: Submodel
    parameters: Parameters
    likelihood: Likelihood
    for_mode: bool
    spec: Spec  # of the whole model; that of `parameters` lacks any zeroed coefficients

    def fragments(self, rung: int) -> Fragments:
        prior = self.parameters.penalty() if self.for_mode else self.parameters.prior()
        fragments = self.parameters.declarations() + prior + self.likelihood.fragments(rung)
        if not (self.for_mode or self._may_favour_tiny_sigma):
            fragments += self.likelihood.guard()
        if self.spec.design.family.name != "lognormal":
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

    def program(self, rung: int) -> Program:
        claim = (
            "is minus the fit's objective"
            if self.for_mode
            else "integrates to the marginal likelihood"
        )
        fragments = self.fragments(rung) + self.parameters.in_formula_coding()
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

    def exact(self, rung: int) -> "Target":
        """With the group effects sampled, if they could only be integrated approximately."""
        if not isinstance(self.likelihood, Laplace):
            return self
        return replace(self, likelihood=sampled(self.likelihood.newton, NEWTON_STEPS[rung], 1))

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
        """The coordinates that are logs of an SD or of a constant dispersion."""
        names = [scale.parameter for scale in self.parameters.scales.values()]
        names += [f"z_{dpar}" for dpar in self.parameters.spec.design.constant_dispersions]
        return self.axes(names)

    @property
    def sd_axes(self) -> list[int]:
        scales = self.parameters.scales
        return self.axes(scales[name].parameter for name in self.submodel.components)

    def frame(self, tails: Iterable[Coefficient]) -> Frame:
        """Beside the tails, the scales are skewed, and the intercept spreads as they grow."""
        natural, named = np.eye(self.transform.dimension), self.coefficient_axes
        for dpar, coordinates in self.parameters.coordinates.items():
            axes = self.axes([f"z_{dpar}"])
            natural[np.ix_(axes, axes)] = coordinates.basis
        skewed = [x for (dpar, name), x in named.items() if dpar != "mu" or name == INTERCEPT]
        return Frame(natural, [named[each] for each in tails], self.log_axes + skewed)

    @property
    def coefficient_axes(self) -> dict[Coefficient, int]:
        """Leaving out those that are log axes."""
        return {
            (dpar, name): axis
            for dpar, coordinates in self.parameters.coordinates.items()
            if dpar not in self.spec.design.constant_dispersions
            for name, axis in zip(coordinates.names, self.axes([f"z_{dpar}"]), strict=True)
        }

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
    def likelihood_of(zeroed: tuple[Coefficient, ...], components: tuple[str, ...]) -> Likelihood:
        return choose_likelihood(*reduced(zeroed), spec.design.components_among(components))

    targets = []
    for submodel in submodels:
        parameters = parameters_of(*reduced(submodel.zeroed), submodel, for_mode=for_mode)
        likelihood = likelihood_of(submodel.zeroed, submodel.components)
        if isinstance(likelihood, Laplace) and not (
            for_mode or parameters.declarations().parameters
        ):
            parameters = replace(parameters, placeholder=True)
        targets.append(Target(submodel, parameters, likelihood, for_mode, spec))
    return targets


def switchable(full: Target, submodel: Submodel) -> Target:
    """The target with every component, set to stand for a submodel by its last parameters."""
    return replace(full, parameters=full.parameters.switched_to(submodel))
