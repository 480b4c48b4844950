"""The Spec: a design, and the prior that lands on each of its parameters."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.errors import DataError, PriorError, listing, one_or_many
from pystanslab.priors.distributions import LKJ, RealLine
from pystanslab.priors.placement import (
    CoefPrior,
    ComponentPrior,
    CorPrior,
    DparPrior,
    Prior,
    ScalePrior,
)
from pystanslab.spec.coding import choose_codings
from pystanslab.spec.defaults import (
    DEFAULT_CORRELATION_PRIOR,
    DEFAULT_PROB_ZERO,
    JointNormal,
    default_coefficient_prior,
    default_dispersion_prior,
    default_sd_priors,
)
from pystanslab.spec.select import find_columns, find_components, find_correlated_group, find_dpar
from pystanslab.spec.spread import DataScale, measure

_Placed = TypeVar("_Placed")
Coefficient = tuple[str, str]  # its dpar and name


@dataclass(frozen=True)
class CoefficientPriors:
    given: dict[int, CoefPrior]  # by column
    default: JointNormal | None  # for the other columns

    @property
    def dists(self) -> dict[int, RealLine]:
        return {column: prior.dist for column, prior in self.given.items()}


@dataclass(frozen=True)
class Indicator:
    """A tested term. What it holds is zero together, or not zero together."""

    components: tuple[str, ...]
    prob_zero: float
    coefficients: tuple[Coefficient, ...] = ()

    @property
    def parts(self) -> tuple[str | Coefficient, ...]:
        return self.components or self.coefficients

    @property
    def first(self) -> str | Coefficient:
        return self.parts[0]


@dataclass(frozen=True)
class Spec:
    design: Design
    scale: DataScale
    coefficients: dict[str, CoefficientPriors]  # by dpar; not those in `scales`
    scales: dict[str, ScalePrior]  # each component, and each dispersion that has a dpar_prior
    defaulted: frozenset[str]  # the scales whose prior is the default
    correlations: dict[str, LKJ]  # by group, only where one was given
    tested: dict[str, Indicator]
    codings: dict[str, Floats]  # by component, in which the priors describe its term

    def correlation_prior(self, group: str) -> LKJ:
        return self.correlations.get(group, DEFAULT_CORRELATION_PRIOR)

    def penalises(self, scale: str) -> bool:
        """Whether `fit()` uses this scale's prior."""
        return scale not in self.defaulted and not self.scales[scale].prob_zero


def resolve(design: Design, priors: Prior | Iterable[Prior]) -> Spec:
    given: dict[str, dict[int, CoefPrior]] = {dpar: {} for dpar in design.fixed}
    scales: dict[str, ScalePrior] = {}
    correlations: dict[str, LKJ] = {}
    spiked: dict[str, Indicator] = {}
    for prior in one_or_many(priors):
        if isinstance(prior, CoefPrior):
            _place_on_columns(design, prior, given)
            spiked |= _coefficient_indicators(design, prior)
        elif isinstance(prior, ComponentPrior):
            name, components = _components_for(design, prior)
            _place(scales, components, prior.prior)
            if prior.prior.prob_zero:
                spiked[name] = Indicator(components, prior.prior.prob_zero)
        elif isinstance(prior, DparPrior):
            _place(scales, [_constant_dpar(design, prior)], prior.prior)
        elif isinstance(prior, CorPrior):
            _place(correlations, [find_correlated_group(design, prior.group)], prior.dist)
        else:
            raise PriorError(
                f"{prior!r} does not say where it goes. priors is a list of coef_prior(...), "
                "sd_prior(...), variance_prior(...), cor_prior(...) and dpar_prior(...)."
            )
    for dpar in given.keys() & scales.keys():
        if given.pop(dpar):
            raise PriorError(
                f"Priors overlap: dpar_prior on {dpar!r}, and coef_prior on its 'Intercept', "
                "which is its logarithm. Give one of them."
            )
    scale, codings = measure(design), choose_codings(design, scales, correlations)
    defaults = default_sd_priors(design, codings, scales)
    for dpar in design.constant_dispersions:
        if given.get(dpar) == {} and (default := default_dispersion_prior(design, dpar)):
            defaults[dpar] = default
            del given[dpar]
    coefficients = {dpar: _complete(design, scale, dpar, placed) for dpar, placed in given.items()}
    return Spec(
        design,
        scale,
        coefficients,
        scales | defaults,
        frozenset(defaults),
        correlations,
        _tested(design, spiked),
        codings,
    )


def _place(placed: dict[str, _Placed], names: Iterable[str], prior: _Placed) -> None:
    for name in names:
        if name in placed:
            raise PriorError(f"Priors overlap: {name!r} has two. Give it one.")
        placed[name] = prior


def _coefficient_indicators(design: Design, prior: CoefPrior) -> dict[str, Indicator]:
    """One for all the columns of a term, and otherwise one for each column."""
    if not prior.prob_zero:
        return {}
    fixed, columns = design.fixed[prior.dpar], tuple(find_columns(design, prior))
    parts: dict[str, tuple[int, ...]] = {fixed.names[column]: (column,) for column in columns}
    parts = {name: at for name, at in fixed.terms.items() if at == columns} if prior.term else parts
    return {
        f"{prior.dpar} ~ " * (prior.dpar != "mu") + name: Indicator(
            (), prior.prob_zero, tuple((prior.dpar, fixed.names[column]) for column in at)
        )
        for name, at in parts.items()
    }


def _tested(design: Design, spiked: dict[str, Indicator]) -> dict[str, Indicator]:
    """Those with a SpikeSlab, or else every term, in the order of the formula."""
    if spiked:
        order: list[object] = [
            (d, name) for d, fixed in design.fixed.items() for name in fixed.names
        ]
        order += [component.name for component in design.components]
        return dict(sorted(spiked.items(), key=lambda item: order.index(item[1].first)))
    terms = dict(find_components(design, component.term) for component in design.components)
    return {
        term if len(names) > 1 else names[0]: Indicator(names, DEFAULT_PROB_ZERO)
        for term, names in terms.items()
    }


def _place_on_columns(
    design: Design, prior: CoefPrior, given: dict[str, dict[int, CoefPrior]]
) -> None:
    columns = find_columns(design, prior)
    placed, names = given[prior.dpar], design.fixed[prior.dpar].names
    twice = {names[column] for column in columns if column in placed or columns.count(column) > 1}
    if twice:
        raise PriorError(
            f"Priors overlap on {listing(sorted(twice))} of {prior.dpar}. Give each coefficient "
            f"at most one. Valid names: {listing(names, limit=30)}."
        )
    placed.update(dict.fromkeys(columns, prior))


def _components_for(design: Design, prior: ComponentPrior) -> tuple[str, tuple[str, ...]]:
    name, components = find_components(design, prior.component)
    if prior.prior.relative and not design.has_constant_sigma:
        raise PriorError(
            f"The prior on {name!r} is relative to sigma, which needs a model with a constant "
            "sigma."
        )
    return name, components


def _constant_dpar(design: Design, prior: DparPrior) -> str:
    if not find_dpar(design, prior.dpar).is_constant or prior.dpar == "mu":
        raise PriorError(
            f"dpar_prior is for a constant dispersion, which {prior.dpar!r} is not in this model. "
            f"Use coef_prior(..., dpar={prior.dpar!r})."
        )
    return prior.dpar


def _complete(
    design: Design, scale: DataScale, dpar: str, given: dict[int, CoefPrior]
) -> CoefficientPriors:
    names = design.fixed[dpar].names
    rest = [column for column in range(len(names)) if column not in given]
    if rest and not math.isfinite(scale.centre):
        outcome = "0" if scale.centre < 0 else "a success"
        raise DataError(
            f"The response {design.response.name!r} is {outcome} throughout, so there is no finite "
            f"optimum and no centre for a default prior. Give a prior to "
            f"{listing(names[column] for column in rest)}."
        )
    default = default_coefficient_prior(design, scale, dpar, rest) if rest else None
    return CoefficientPriors(dict(sorted(given.items())), default)
