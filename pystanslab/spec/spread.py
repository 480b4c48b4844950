"""How much the response varies on the link scale, once some terms are accounted for."""

import math
from dataclasses import dataclass

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import Component, Components
from pystanslab.design.least_squares import least_squares
from pystanslab.design.plan import MAX_DENSE, cheapest_plan


@dataclass(frozen=True)
class DataScale:
    """The size and location of the response, on the link scale."""

    residual_sd: float  # after the fixed effects alone
    total_sd: float
    centre: float  # infinite if every response is 0, or every trial a success


def measure(design: Design) -> DataScale:
    response = design.response
    if design.family.is_count:
        with np.errstate(divide="ignore"):
            overall = design.link.apply(np.asarray(response.values.sum() / response.trials.sum()))
        offset = np.average(design.fixed["mu"].offset, weights=response.trials)
        return DataScale(1.0, 1.0, float(overall - offset))
    values, residual_sd = _working_response(design), spread_left(design, ())
    total_sd = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    if response.se is not None:
        total_sd = max(total_sd, response.typical_se)
    return DataScale(residual_sd, total_sd, float(values.mean()))


def spread_left(design: Design, components: Components) -> float:
    """The residual SD of least squares on the fixed effects and these components' columns.

    If together they leave no degrees of freedom, the finest stay out.
    """
    if design.family.is_count:
        return 1.0
    response, values = design.response, _working_response(design)
    weights = np.ones(len(values)) if response.se is None else response.se**-2.0
    kept = sorted(components, key=lambda each: each.grouping.size)
    if kept and cheapest_plan(components, constant_weights=True).dense_size > MAX_DENSE:
        kept = []  # the model will be refused, and must not take long to get there
    while True:
        fit = least_squares(design.fixed["mu"].matrix, tuple(kept), values, weights)
        if fit.degrees_of_freedom or not kept:
            break
        kept.pop()
    mean_square = float(fit.residuals @ fit.residuals) / max(fit.degrees_of_freedom, 1)
    if response.se is None:
        return math.sqrt(mean_square)
    return response.typical_se * math.sqrt(max(mean_square, 1))  # Cochran's Q over its df


def spread_for(design: Design, component: Component, components: Components) -> float:
    """What is left for one of the components, so that another's variance cannot widen its slab."""
    return spread_left(design, tuple(each for each in components if not each.spans(component)))


def _working_response(design: Design) -> Floats:
    return design.link.apply(design.response.values) - design.fixed["mu"].offset
