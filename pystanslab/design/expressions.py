"""Evaluating the code in a formula, with R's names for common functions."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.design.frame import Frame
from pystanslab.errors import DataError, FormulaError, PystanslabError
from pystanslab.formula.parse import Expression
from pystanslab.formula.variables import Variables


def _log(x: Floats, base: float = math.e) -> Floats:
    return np.log(x) / np.log(base)


_FUNCTIONS = {
    "log": _log,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "sin": np.sin,
    "cos": np.cos,
    "asin": np.arcsin,
    "floor": np.floor,
    "mean": np.mean,
    "ifelse": np.where,
    "c": lambda *values: list(values),
    "pi": np.pi,
    "T": True,
    "F": False,
    "TRUE": True,
    "FALSE": False,
}


def functions() -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS  # slow to import

    return TRANSFORMS | {"factor": TRANSFORMS["C"]} | _FUNCTIONS


@contextmanager
def evaluating(text: str, variables: Variables) -> Iterator[None]:
    """The user's code may fail in any way; report it under their own names."""
    try:
        with np.errstate(all="ignore"):  # non-finite values get a better message afterwards
            yield
    except PystanslabError:
        raise
    except Exception as error:
        cause = variables.restore(str(error).partition("\n")[0])
        if "is not defined" in cause or isinstance(error, SyntaxError):
            known = sorted(name for name, f in functions().items() if callable(f))
            cause += f" Code in a formula is Python, with NumPy as np and: {', '.join(known)}."
        raise FormulaError(f"Cannot evaluate {text!r}: {cause}") from error


def evaluate(expression: Expression, frame: Frame, variables: Variables) -> pd.Series:
    with evaluating(expression.text, variables):
        names = functions() | dict(frame.values.items())
        value = eval(expression.code, names)
        return pd.Series(getattr(value, "__wrapped__", value), index=frame.values.index)


def as_numbers(values: pd.Series, text: str, frame: Frame) -> Floats:
    if not pd.api.types.is_numeric_dtype(values) or pd.api.types.is_complex_dtype(values):
        raise DataError(f"{text!r} must be numbers, but holds labels such as {values.iloc[0]!r}.")
    numbers = values.to_numpy(dtype=float)
    require_finite(numbers, text, frame)
    return numbers


def require_finite(numbers: Floats, text: str, frame: Frame) -> None:
    if not (finite := np.isfinite(numbers)).all():
        raise DataError(f"{text!r} is infinite or not a number in {frame.name_rows(~finite)}.")
