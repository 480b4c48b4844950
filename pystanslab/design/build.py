"""The Design: everything about a model that comes from its formula and data."""

import functools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.data.frame import Frame, as_table, select
from pystanslab.design.components import Components, build_components
from pystanslab.design.exact_fit import EXACT_FIT, measure_residual
from pystanslab.design.fixed import Fixed, build_fixed
from pystanslab.design.identify import require_identified
from pystanslab.design.least_squares import Regressions
from pystanslab.design.response import Response, build_response
from pystanslab.errors import UnsupportedError
from pystanslab.families import Family, Link
from pystanslab.formula.parse import Formula, parse


@dataclass(frozen=True)
class Design:
    formula: Formula
    family: Family
    link: Link
    frame: Frame
    response: Response
    fixed: dict[str, Fixed]  # by distributional parameter
    components: Components

    @functools.cached_property
    def regressions(self) -> Regressions:
        """Of the link of a continuous response, less its offset."""
        mean, se = self.fixed["mu"], self.response.se
        values = self.link.apply(self.response.values) - mean.offset
        return Regressions(mean.matrix, values, np.ones(len(values)) if se is None else se**-2.0)

    @functools.cached_property
    def residual_ratio(self) -> float:
        """Of the residuals with free group effects to those with none."""
        if self.family.is_count or self.response.se is not None:
            return 1.0
        rounding = EXACT_FIT * np.abs(self.link.apply(self.response.values)).max()
        return measure_residual(self.response.name, self.regressions, self.components, rounding)

    @property
    def has_constant_sigma(self) -> bool:
        return "sigma" in self.fixed and self.fixed["sigma"].is_constant

    @property
    def has_constant_weights(self) -> bool:
        """Whether the rows' precisions are known, up to one factor."""
        return self.family.is_normal and (self.has_constant_sigma or self.response.se is not None)

    @property
    def has_effect_for_each_row(self) -> bool:
        """Whether the group effects could fit any continuous response, as in an animal model."""
        return not self.residual_ratio

    @property
    def dispersions(self) -> list[str]:
        return [dpar for dpar in self.fixed if dpar != "mu"]

    @property
    def constant_dispersions(self) -> list[str]:
        return [dpar for dpar in self.dispersions if self.fixed[dpar].is_constant]

    def components_among(self, names: Collection[str]) -> Components:
        return tuple(each for each in self.components if each.name in names)

    def with_response(self, values: Floats) -> "Design":
        design = replace(self, response=replace(self.response, values=values))
        _ = design.residual_ratio  # refuses a response that is fitted exactly
        return design


def build_design(
    source: str | Sequence[str],
    data: object,
    family: Family,
    link: Link,
    *,
    drop_missing: bool,
    se: str | None = None,
    cov: object = None,
) -> Design:
    if se is not None and not family.takes_known_errors:
        raise UnsupportedError(f"'se' is for the gaussian family, not {family.name!r}.")
    table = as_table(data)
    formula = parse(source, list(table.columns), family.dpars if se is None else ("mu",), se)
    frame = select(table, formula.variables.used, drop_missing=drop_missing)
    components = build_components(formula, frame, cov)
    response = build_response(formula, frame, family)
    fixed = {
        dpar: build_fixed(part, frame, formula.variables, response.trials)
        for dpar, part in formula.dpars.items()
    }
    require_identified(components, family, response, fixed)
    design = Design(formula, family, link, frame, response, fixed, components)
    return design.with_response(response.values)
