"""How much the response varies on the link scale, once some terms are accounted for."""

import math
from dataclasses import dataclass

import numpy as np

from pystanslab.design.build import Design
from pystanslab.design.components import Component, Components
from pystanslab.design.least_squares import least_squares

_ENOUGH_DEGREES = 5  # of freedom; a small design needs only a fifth of those that it has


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
    values, residual_sd = design.regressions.values, spread_left(design, ())
    total_sd = float(values.std(ddof=1)) if len(values) > 1 else 0.0
    if response.se is not None:
        total_sd = max(total_sd, response.typical_se)
    return DataScale(residual_sd, total_sd, float(values.mean()))


def spread_left(design: Design, components: Components) -> float:
    """The residual SD of least squares on the fixed effects and these components' columns.

    The finest stay out for as long as too few degrees of freedom are left to measure it.
    """
    if design.family.is_count:
        return 1.0
    response, fits, kept = design.response, design.regressions, components
    enough = min(_ENOUGH_DEGREES, fits.leftover(()).degrees_of_freedom / _ENOUGH_DEGREES)
    while (left := fits.leftover(kept)).degrees_of_freedom < enough:
        finest = max(each.grouping.size for each in kept)
        kept = tuple(each for each in kept if each.grouping.size < finest)
    mean_square = left.length**2 / max(left.degrees_of_freedom, 1)
    if response.se is None:
        return math.sqrt(mean_square)
    return response.typical_se * math.sqrt(max(mean_square, 1))  # Cochran's Q over its df


def spread_for(design: Design, component: Component, components: Components) -> float:
    """What is left for one of the components, so that another's variance cannot widen its slab."""
    if design.family.is_count:
        return 1.0
    terms: dict[str, Components] = {}
    for each in components:
        if each is not component:
            terms[each.term] = (*terms.get(each.term, ()), each)
    return spread_left(design, sum((x for x in terms.values() if not _spans(x, component)), ()))


def _spans(term: Components, component: Component) -> bool:
    """Whether free effects of the term could do all that the component's do, as a:b does for a."""
    if term[0].grouping.parents(component.grouping) is None:
        return False
    column = component.values
    left = least_squares(np.empty((len(column), 0)), term, column, np.ones(len(column))).residuals
    return bool(np.abs(left).max() <= 1e-9 * np.abs(column).max())
