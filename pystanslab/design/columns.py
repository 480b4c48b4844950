"""One column at a time: numbers become floats, labels become categories, doubt becomes an error."""

import numbers
import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd
from pandas.api import types

from pystanslab.arrays import Bools
from pystanslab.errors import DataError, listing, warn

_NUMBER_LIKE = re.compile(r"[<>~(]?\s*[-+−]?[$€£]?\s*[.,]?\d[\d\s.,']*([eE][-+]?\d+)?\s*[%$€£)]?")
_PLACEHOLDERS = {"na", "n/a", "n.a.", "#n/a", "nan", "null", "missing", ".", "-", "--", "?"}
_LARGEST_EXACT_ID = 2.0**53


def is_missing(column: pd.Series) -> Bools:
    missing = column.isna().to_numpy(dtype=bool)
    if types.is_numeric_dtype(column):
        return missing
    _, values = _distinct(column)
    blanks = [value for value in values if isinstance(value, str) and not value.strip()]
    return missing | column.isin(blanks).to_numpy(dtype=bool)


def clean(column: pd.Series, *, as_labels: bool) -> np.ndarray | pd.Categorical:
    """Floats or a Categorical, from a column that has no missing values."""
    if as_labels or isinstance(column.dtype, pd.CategoricalDtype):
        return _labels(column)
    if types.is_numeric_dtype(column) and not types.is_complex_dtype(column):
        return column.to_numpy(dtype=float, copy=True)
    _, values = _distinct(column)
    if all(isinstance(value, numbers.Real | Decimal | np.bool_) for value in values):
        return column.to_numpy(dtype=float, copy=True)
    for value in values:
        if not isinstance(value, str | numbers.Real):
            raise DataError(
                f"Column {column.name!r} holds {type(value).__name__} values, such as {value!r}. "
                f"Convert it to numbers, or write factor({column.name}) if they are labels."
            )
    _refuse_numbers_as_text(column)
    return _labels(column)


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[Hashable]]:
    try:
        codes, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except TypeError as error:
        raise DataError(f"Column {column.name!r} must hold one value a row: {error}.") from None
    return codes, values.tolist()


def _refuse_numbers_as_text(column: pd.Series) -> None:
    counts = column.astype(str).str.strip().value_counts()
    counts = counts[[not _is_placeholder(text) for text in counts.index]]
    numeric = np.array([bool(_NUMBER_LIKE.fullmatch(text)) for text in counts.index], dtype=bool)
    if counts[numeric].sum() * 2 <= counts.sum():
        return
    culprits = column[pd.to_numeric(column, errors="coerce").isna()]
    example = (culprits if len(culprits) else column).iloc[0]
    raise DataError(
        f"Column {column.name!r} is text, but most of it reads as numbers; one value is "
        f"{example!r}. Convert it to numbers (see decimal=, thousands= and na_values= of "
        f"pandas.read_csv), or write factor({column.name}) if the values are labels."
    )


def _is_placeholder(label: object) -> bool:
    return isinstance(label, str) and label.casefold() in _PLACEHOLDERS


def _labels(column: pd.Series) -> pd.Categorical:
    codes, values = _distinct(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    labels = [_label(value, column.name) for value in values]
    if not all(isinstance(label, numbers.Real) for label in labels):
        labels = [str(label) for label in labels]
        _check_spellings(column.name, values, [str(label) for label in labels], declared)
    levels = list(dict.fromkeys(labels))
    if not declared:
        levels.sort(key=_natural_order)
    position = {level: index for index, level in enumerate(levels)}
    recoded = np.array([position[label] for label in labels], dtype=np.int64)[codes]
    return pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object))


def _label(value: object, column: Hashable) -> object:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, float) and not abs(value) < _LARGEST_EXACT_ID:
        raise DataError(
            f"Column {column!r} has the label {value!r}, too large for a float to tell apart "
            "from its neighbours. Read the column as text (dtype=str)."
        )
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _natural_order(label: object) -> tuple[int, object]:
    # Ids held as text keep the order, and so the reference level, that they have as numbers.
    if isinstance(label, str):
        return (0, int(label)) if re.fullmatch(r"-?\d{1,30}", label) else (1, label)
    return 0, label


def _check_spellings(
    column: Hashable, values: Sequence[Hashable], labels: Sequence[str], declared: bool
) -> None:
    spellings: dict[str, dict[Hashable, str]] = defaultdict(dict)
    for value, label in zip(values, labels, strict=True):
        spellings[" ".join(label.casefold().split())][value] = label
    alike = [group for group in spellings.values() if len(group) > 1]
    merged = [value for group in alike if len(set(group.values())) == 1 for value in group]
    doubts = []
    if differing := [value for group in alike if len(set(group.values())) > 1 for value in group]:
        doubts.append(f"labels that differ only in case or spaces: {listing(differing)}")
    placeholders = [label for label in labels if _is_placeholder(label)]
    # A lone "-" may pair with "+", so it is doubted only among several labels.
    if placeholders and len(labels) > 2:
        doubts.append(f"labels that look like missing values: {listing(placeholders)}")
    if merged:
        warn(f"Column {column!r}: outer spaces are ignored, which joins {listing(merged)}.")
    for doubt in doubts:
        if not declared:
            raise DataError(
                f"Column {column!r} has {doubt}. Correct them or, if each is a level of its own, "
                "say so by converting the column with .astype('category')."
            )
        warn(f"Column {column!r} has {doubt}. It is categorical, so each is a level of its own.")
