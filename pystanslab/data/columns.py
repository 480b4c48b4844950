"""One column at a time: numbers become floats, labels become categories, doubt becomes an error."""

import numbers
import re
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from pystanslab.arrays import Bools
from pystanslab.data.labels import as_categories, distinct, is_placeholder
from pystanslab.errors import DataError

_NUMBER = r"[<>~(]?\s*[-+−]?[$€£]?\s*[.,]?\d[\d\s.,']*([eE][-+]?\d+)?\s*[%$€£)]?"
_FEW_LEVELS = 8


def is_missing(column: pd.Series) -> Bools:
    missing = column.isna().to_numpy(dtype=bool)
    if types.is_numeric_dtype(column):
        return missing
    _, values = distinct(column)
    blanks = [value for value in values if isinstance(value, str) and not value.strip()]
    return missing | column.isin(blanks).to_numpy(dtype=bool)


def numbers_but_for_spaces(kept: pd.Series, whole: pd.Series) -> pd.Series:
    """One cell that holds only a space makes pandas.read_csv keep a column of numbers as text."""
    if types.is_numeric_dtype(whole) or isinstance(whole.dtype, pd.CategoricalDtype):
        return kept
    has_spaces = any(isinstance(value, str) and value.isspace() for value in distinct(whole)[1])
    if not has_spaces:
        return kept
    converted = pd.to_numeric(kept, errors="coerce")
    joins_codes = converted.nunique() < kept.astype(str).str.strip().nunique()  # 1.1 and 1.10
    return kept if joins_codes or converted.isna().any() else converted


def is_boolean(column: pd.Series) -> bool:
    return types.infer_dtype(column) == "boolean"


def clean(column: pd.Series, *, as_labels: bool) -> np.ndarray | pd.Categorical:
    """Floats or a Categorical, from a column that has no missing values."""
    if as_labels or isinstance(column.dtype, pd.CategoricalDtype):
        return as_categories(column)
    if types.is_numeric_dtype(column) and not types.is_complex_dtype(column):
        return column.to_numpy(dtype=float, copy=True)
    _, values = distinct(column)
    if all(isinstance(value, numbers.Real | Decimal | np.bool_) for value in values):
        return column.to_numpy(dtype=float, copy=True)
    for value in values:
        if not isinstance(value, str | numbers.Real):
            raise DataError(
                f"Column {column.name!r} holds {type(value).__name__} values, such as {value!r}. "
                f"Convert it to numbers, or write factor({column.name}) if they are labels."
            )
    _refuse_numbers_as_text(column)
    return as_categories(column)


def _refuse_numbers_as_text(column: pd.Series) -> None:
    counts = column.astype(str).str.strip().value_counts()
    counts = counts[[not is_placeholder(text) for text in counts.index]]
    # A few values such as "10 mg" are doses; many are measurements.
    unit = r"\s*[^\W\d]{0,4}" if len(counts) > _FEW_LEVELS else ""
    numeric = np.array(
        [bool(re.fullmatch(_NUMBER + unit, text)) for text in counts.index], dtype=bool
    )
    most_values = len(counts) > _FEW_LEVELS and numeric.mean() > 0.5
    if counts[numeric].sum() * 2 <= counts.sum() and not most_values:
        return
    culprits = column[pd.to_numeric(column, errors="coerce").isna()]
    example = (culprits if len(culprits) else column).iloc[0]
    raise DataError(
        f"Column {column.name!r} is text, but most of it reads as numbers; one value is "
        f"{example!r}. Convert it to numbers (see decimal=, thousands= and na_values= of "
        f"pandas.read_csv), or write factor({column.name}) if the values are labels."
    )
