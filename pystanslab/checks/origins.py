"""Where a column's origin cannot be moved, no default prior suits one far from zero."""

from collections.abc import Collection, Iterator

import pandas as pd

from pystanslab.arrays import Floats, mean_and_sd
from pystanslab.design.components import Component
from pystanslab.errors import DataError
from pystanslab.spec.resolve import Spec

_FURTHEST_MEAN = 5.0  # in SDs of the column


def require_near_origin(spec: Spec, tested: Collection[str]) -> None:
    """`tested` holds the components that some hypothesis leaves out."""
    trials = spec.design.response.trials
    for slope in (each for each in spec.design.components if not each.is_intercept):
        for column, values, cause in (*_as_a_slope(spec, slope), *_within(spec, slope, tested)):
            mean, sd = mean_and_sd(values, trials)
            if sd and abs(mean) > _FURTHEST_MEAN * sd:
                raise DataError(
                    f"In {slope.name!r}, {column} has its mean, {mean:.4g}, at "
                    f"{abs(mean) / sd:.3g} SDs from zero, and {cause}. The default priors would "
                    f"then decide the result. Centre it, as in I({column} - {mean:.4g}), or give "
                    f"each SD of {slope.grouping.name!r} its own prior."
                )


def _as_a_slope(spec: Spec, slope: Component) -> Iterator[tuple[str, Floats, str]]:
    """Its own column, unless a centred intercept takes up any shift in it."""
    if slope.name in spec.codings:
        return
    others = (each for each in spec.design.components if each.grouping is slope.grouping)
    intercept = next((each for each in others if each.is_intercept), None)
    has_default_intercept = intercept is not None and intercept.name in spec.defaulted
    column = slope.columns.names[slope.position], slope.values
    if intercept and intercept.source is slope.source and slope.source.correlated:
        if has_default_intercept:
            yield *column, "cor_prior describes the intercept at zero"
    elif has_default_intercept or slope.name in spec.defaulted:
        yield *column, "without a correlated intercept the model depends on where zero lies"


def _within(
    spec: Spec, slope: Component, tested: Collection[str]
) -> Iterator[tuple[str, Floats, str]]:
    """An interaction's variables. A shift of x in x:z is taken up only by a free slope of z."""
    design, terms = spec.design, slope.columns.products
    product = next((term for term, at in terms.items() if slope.position in at), frozenset())
    if len(product) < 2 or slope.name not in spec.defaulted:
        return
    for alias in sorted(product & set(design.frame.values.columns)):
        if not pd.api.types.is_numeric_dtype(design.frame.values[alias]):
            continue
        places = terms.get(product - {alias}, ())
        margin = {
            each.name
            for each in design.components
            if each.source is slope.source and each.position in places
        }
        restore = design.formula.variables.restore
        column = restore(alias), design.frame.values[alias].to_numpy(float)
        other = restore(":".join(sorted(product - {alias})))
        if not (margin and margin <= spec.defaulted and slope.name in spec.codings):
            yield *column, f"no correlated slope of {other} with a default prior takes up the shift"
        elif margin & set(tested):
            yield *column, f"the slope of {other} would be tested where it is zero"
