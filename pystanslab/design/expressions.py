"""Evaluating the code in a formula, with errors under the user's own names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.data.frame import Frame, reads_data
from pystanslab.errors import DataError, FormulaError
from pystanslab.formula.functions import functions
from pystanslab.formula.parse import Expression
from pystanslab.formula.recipes import learn
from pystanslab.formula.variables import Variables


@contextmanager
def evaluating(text: str, variables: Variables) -> Iterator[None]:
    """The user's code may fail in any way; report it under their own names."""
    try:
        with np.errstate(all="ignore"):  # non-finite values get a better message afterwards
            yield
    except MemoryError:
        raise
    except DataError as error:
        raise DataError(f"In {text!r}, {error}") from None
    except Exception as error:
        cause = variables.restore(str(error).partition("\n")[0])
        if isinstance(error, NameError | SyntaxError):
            known = sorted(name for name, f in functions().items() if callable(f))
            cause += f" Code in a formula is Python, with NumPy as np and: {', '.join(known)}."
        raise FormulaError(f"Cannot evaluate {text!r}: {cause}") from error


@reads_data
def evaluate(expression: Expression, frame: Frame, variables: Variables) -> pd.Series:
    with evaluating(expression.text, variables):
        return as_column(learn(expression.code, frame.values)[0], frame)


def as_column(value: Any, frame: Frame) -> pd.Series:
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
