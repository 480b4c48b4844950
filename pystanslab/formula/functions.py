"""The functions that a formula may call. One that has a name from R does what R's does."""

import builtins
import functools
import numbers
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from pystanslab.errors import DataError, listing

Memory = dict[str, Any]  # what one call learnt from the fitted rows

REFUSED = {
    "lag": "R's lag does not shift a column, and dplyr's leaves a missing value. Compute the "
    "lagged column in the data.",
    "cs": "In R it is a smoothing spline. For a natural cubic regression spline, write cr(...).",
    "standardize": "Libraries disagree on whether it divides by n or n - 1. Write scale(x).",
    "range": "In R it gives the least and greatest value. List the values with c(...).",
}
_BUILTINS = (
    "abs all any bool chr dict divmod enumerate float frozenset int isinstance len list map ord "
    "pow repr reversed set slice sorted str tuple zip"
)
_UNCHANGED = "np exp exp2 log2 log10 Treatment Sum Helmert Diff Poly"


def _transform(name: str) -> Any:
    from formulaic.transforms import TRANSFORMS  # slow to import

    return TRANSFORMS[name]


@functools.cache
def functions() -> dict[str, Any]:
    """Listed one by one, so that a new release of formulaic adds none that nobody has checked."""
    contrasts = ("treatment", "SAS", "sum", "helmert", "poly", "diff")
    return {
        **{name: getattr(builtins, name) for name in _BUILTINS.split()},
        **{name: _transform(name) for name in _UNCHANGED.split()},
        **{name: functools.partial(_summary, name) for name in ("max", "min", "sum")},
        **{f.__name__: f for f in (log, exp10, ifelse, mean, c, factor, scale, center, poly)},
        **{f.__name__: f for f in (bs, cr, cc, hashed)},
        "round": round_as_r,
        "log1p": np.log1p,
        "sqrt": np.sqrt,
        "sin": np.sin,
        "cos": np.cos,
        "asin": np.arcsin,
        "floor": np.floor,
        "I": identity,
        "C": with_contrasts,
        "contr": SimpleNamespace(
            custom=_transform("contr").custom,
            **{name: functools.partial(_contrasts, name) for name in contrasts},
        ),
        "pi": np.pi,
        "T": True,
        "F": False,
        "TRUE": True,
        "FALSE": False,
    }


def identity(x: Any) -> Any:
    return x


def c(*values: Any) -> list[Any]:
    return [item for each in values for item in np.ravel(each).tolist()]


def log(x: Any, base: Any = np.e) -> Any:
    # Dividing would put log(1000, 10) just under 3.
    if np.ndim(base) == 0 and base in (2, 10):
        return np.log2(x) if base == 2 else np.log10(x)
    return np.log(x) / np.log(base)


def exp10(x: Any) -> Any:
    return np.power(10.0, x)


def round_as_r(x: Any, digits: int = 0) -> Any:
    """To the nearer neighbour, or the even one. NumPy's scaling makes ties of 0.15 and 0.35."""
    if not digits:
        return np.round(x)
    power = 10.0**digits
    steps = np.floor(x * power)
    below, above = steps / power, np.ceil(x * power) / power
    is_up = (above - x < x - below) | ((above - x == x - below) & (steps % 2 == 1))
    return np.where(is_up, above, below)[()]


def mean(x: Any) -> Any:
    return np.mean(np.asarray(x))


def _summary(name: str, *values: Any) -> Any:
    given = values[0] if len(values) == 1 else values
    is_several = isinstance(given, list | tuple) and not all(map(np.isscalar, given))
    if is_several or np.ndim(given) > 1:
        by_row = "x + z" if name == "sum" else f"np.{name}imum(x, z)"
        raise ValueError(
            f"{name}() takes one column, or single numbers. For each row's, write {by_row}; "
            f"for that of all the values, {name}(c(x, z))."
        )
    return getattr(np, name)(np.asarray(given))


def undefined_where(unknown: Any, values: Any) -> Any:
    """As R's NA does, an undefined number stays undefined through a comparison or a choice."""
    if not np.any(unknown):
        return values
    is_text = np.asarray(values).dtype.kind in "OU"
    return np.where(unknown, None if is_text else np.nan, values)


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    if np.ndim(test) == 0 and (np.ndim(yes) or np.ndim(no)):
        raise ValueError("ifelse() needs a test for each row. With one, R takes only one value.")
    if np.asarray(test).dtype.kind not in "biuf":
        raise ValueError("The test of ifelse() must be a comparison, not labels.")
    return undefined_where(pd.isna(test), np.where(test, yes, no))


def as_levels(x: Any, levels: Any = None, *, memory: Memory | None = None) -> pd.Series:
    """Checked here, since formulaic only warns, and codes an unknown level as the reference."""
    values, memory = pd.Series(getattr(x, "__wrapped__", x)), {} if memory is None else memory
    if "levels" not in memory:
        memory["levels"] = list(pd.Categorical(values).categories if levels is None else levels)
    known = pd.Index(memory["levels"], dtype=object)
    codes = known.get_indexer(values.astype(object))
    if (codes < 0).any():
        raise DataError(
            f"{listing(values[codes < 0].drop_duplicates().tolist())} is not among its levels, "
            f"which are {listing(memory['levels'])}."
        )
    return pd.Series(pd.Categorical.from_codes(codes, known))


def with_contrasts(
    x: Any,
    contrasts: Any = None,
    *,
    levels: Any = None,
    spans_intercept: bool = True,
    memory: Memory | None = None,
) -> Any:
    return _transform("C")(
        as_levels(x, levels, memory=memory),
        contrasts() if callable(contrasts) else contrasts,
        spans_intercept=spans_intercept,
    )


def factor(
    x: Any, levels: Any = None, *, contrasts: Any = None, memory: Memory | None = None
) -> Any:
    if levels is not None and (isinstance(levels, str) or not np.iterable(levels)):
        raise ValueError("factor() takes a list of levels. For contrasts, write C(f, contr.sum).")
    return with_contrasts(x, contrasts, levels=levels, memory=memory)


def _contrasts(name: str, *given: Any, **options: Any) -> Any:
    labels = [*given, options.get("base", "")]
    takes_label = name in ("treatment", "SAS")
    if not all(isinstance(each, str) for each in labels) or (given and not takes_label):
        reference = " For another reference level, write Treatment(level)." * takes_label
        raise ValueError(
            f"In R a number in contr.{name}(...) counts levels, and in formulaic it does not. "
            f"Write contr.{name} with no brackets.{reference}"
        )
    return getattr(_transform("contr"), name)(*given, **options)


def scale(
    x: Any, center: Any = True, scale: Any = True, *, ddof: float = 1, memory: Memory | None = None
) -> Any:
    if not all(isinstance(each, numbers.Real) for each in (center, scale)):
        raise ValueError("In scale(), center and scale are TRUE, FALSE or one number.")
    return _transform("scale")(x, center, scale, ddof, _state=memory)


def center(x: Any, *, memory: Memory | None = None) -> Any:
    return scale(x, scale=False, memory=memory)


def poly(x: Any, degree: int = 1, *, raw: bool = False, memory: Memory | None = None) -> Any:
    if np.ndim(degree):
        raise ValueError("poly() takes one column and a degree.")
    if not (raw or memory) and degree >= len(np.unique(x)):
        raise ValueError("The degree of poly() must be less than the number of distinct values.")
    return _transform("poly")(x, degree, raw, _state=memory)


def bs(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    *more: Any,
    memory: Memory | None = None,
    **options: Any,
) -> Any:
    # formulaic takes the knots as they come, and gives no spline unless they rise.
    knots, memory = None if knots is None else sorted(c(knots)), {} if memory is None else memory
    basis = _transform("bs")(x, df, knots, *more, _state=memory, **options)
    if memory["knots"] != sorted(memory["knots"]):
        raise ValueError("The knots of bs() must lie within its bounds, by default the data's.")
    return basis


def cr(x: Any, *more: Any, memory: Memory | None = None, **options: Any) -> Any:
    return _transform("cr")(x, *more, _state=memory, **options)


def cc(x: Any, *more: Any, memory: Memory | None = None, **options: Any) -> Any:
    return _transform("cc")(x, *more, _state=memory, **options)


def hashed(x: Any, *more: Any, **options: Any) -> Any:
    return _transform("hashed")(x, *more, **options)


REMEMBERING: tuple[Callable[..., Any], ...]
REMEMBERING = (as_levels, with_contrasts, factor, scale, center, poly, bs, cr, cc)
