"""Values as labels: their order, and spellings that leave a doubt about which are the same."""

import datetime
import numbers
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd

from pystanslab.arrays import Ints
from pystanslab.errors import DataError, listing, warn

_PLACEHOLDER = re.compile(r"NA|na|(?i:n/a|n\.a\.|nan|#n/a|#[a-z/0]+[!?])|\.|--?|\?")
_SUMMARY_ROW = re.compile(r"(?i)(grand |sub)?(totals?|sum|mean|average):?")
_PLAIN_NUMBER = re.compile(r"-?\d+(\.\d*)?")
# Terminal colours, control characters, HTML tags, Markdown's bold and code, a closing full stop.
_DRESSING = re.compile(
    r"\x1b\[[\d;]*m|[\x00-\x08]|</?[a-zA-Z]+>|^(\*\*|`)(?=.)|(\*\*|`|(?<=\w)\.)$"
)
_ANY_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?")
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?([ T]\d.*)?", re.IGNORECASE)
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")


def distinct(column: pd.Series) -> tuple[Ints, list[Hashable]]:
    try:
        codes, values = pd.factorize(column, sort=isinstance(column.dtype, pd.CategoricalDtype))
    except TypeError as error:
        raise DataError(f"Column {column.name!r} must hold one value a row: {error}.") from None
    return codes, values.tolist()


def is_placeholder(label: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(label))


def label_text(value: object) -> str:
    """One spelling for a label, whatever type it was read as."""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", str(value)).strip())


def likeness(label: str) -> Decimal | str:
    """Equal for labels that a person would take to be the same."""
    return Decimal(label) if _PLAIN_NUMBER.fullmatch(label) else " ".join(label.casefold().split())


def as_categories(column: pd.Series) -> pd.Categorical:
    if pd.api.types.is_integer_dtype(column):  # they leave no doubts, and there may be very many
        codes, ordered = pd.factorize(column, sort=True)
        return pd.Categorical.from_codes(codes, pd.Index(ordered.tolist(), dtype=object))
    codes, values = distinct(column)
    declared = isinstance(column.dtype, pd.CategoricalDtype)
    floats = [value for value in values if isinstance(value, float)]
    _require_exact_ids(column, floats)
    labels: list[Hashable]
    if not all(isinstance(value, numbers.Real) for value in values):
        texts = [label_text(value) for value in values]
        _check_spellings(column.name, values, texts, np.bincount(codes), declared)
        labels = list(texts)
    elif all(value.is_integer() for value in floats):  # a missing value turns ids into floats
        labels = [int(value) if isinstance(value, float) else value for value in values]
    else:
        labels = np.array(values, dtype=float).tolist()
    levels = list(dict.fromkeys(labels))
    if not declared:
        levels.sort(key=_natural_order)
    position = {level: index for index, level in enumerate(levels)}
    recoded = np.array([position[label] for label in labels], dtype=np.int64)[codes]
    return pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object))


def _require_exact_ids(column: pd.Series, floats: Sequence[float]) -> None:
    limit = 2.0**24 if str(column.dtype).lower() == "float32" else 2.0**53
    for value in floats:
        if not abs(value) < limit:
            raise DataError(
                f"Column {column.name!r} has the label {value!r}, too large for a float to tell "
                "apart from its neighbours. Read the column as text (dtype=str)."
            )


def _natural_order(label: Hashable) -> tuple[bool, object, str]:
    """Numbers by size even when held as text, then words in dictionary order, as in R."""
    key = likeness(label) if isinstance(label, str) else label
    return isinstance(key, str), key, str(label)


def appearance(label: str) -> Decimal | str:
    """Its `likeness` without any markup."""
    return likeness(_DRESSING.sub("", unicodedata.normalize("NFKC", label)))


def _readings(label: str) -> set[Hashable]:
    """What it may have been, before a change of case, spaces or type."""
    text = _DRESSING.sub("", unicodedata.normalize("NFKC", label)).strip()
    word = "".join(text.casefold().split())
    word = {"true": "1", "false": "0"}.get(word, word)
    readings: set[Hashable] = {word}
    if _ANY_NUMBER.fullmatch(word):
        readings.add(Decimal(word))
        number = float(word)
        if abs(number) < 2**24 and float(np.float32(number)) == number:
            readings.add(Decimal(str(np.float32(number))))  # 0.1 widens to 0.10000000149
    elif _DATE.fullmatch(text):
        with suppress(ValueError):
            time = pd.Timestamp(text.upper())
            on_the_clock = time.tz_localize(None)
            readings |= {time, on_the_clock}
            if on_the_clock == on_the_clock.normalize():
                readings.add(f"{time.year}{time.month:02}{time.day:02}")
    return readings


def find_lookalike(labels: Iterable[str], known: Collection[str]) -> tuple[str, str] | None:
    """A label that is not known but may be a known one in another form, and that one."""
    new = [label for label in labels if label not in known]
    meanings = {reading: label for label in known for reading in _readings(label)} if new else {}
    for label in new:
        if twins := [meanings[each] for each in _readings(label) if each in meanings]:
            return label, min(twins)
    return None


def _check_spellings(
    column: Hashable, values: Sequence[Hashable], labels: Sequence[str], rows: Ints, declared: bool
) -> None:
    spellings: dict[Decimal | str, dict[Hashable, str]] = defaultdict(dict)
    for value, label in zip(values, labels, strict=True):
        spellings[appearance(label)][value] = label
    alike = [group for group in spellings.values() if len(group) > 1]
    if merged := [value for group in alike if len(set(group.values())) == 1 for value in group]:
        warn(f"Column {column!r}: ignoring outer spaces and types joins {listing(merged)}.")
    doubts: dict[str, Sequence[Hashable]] = {
        "differ only in case or spaces, markup, a full stop, or how a number is written": [
            value for group in alike if len(set(group.values())) > 1 for value in group
        ],
        "look like missing values": [
            label
            for label in labels
            if is_placeholder(label) and not (label == "-" and "+" in labels)
        ],
        "look like a row of totals": [
            label
            for label, count in zip(labels, rows, strict=True)
            if count == 1 and _SUMMARY_ROW.fullmatch(label)
        ],
    }
    for doubt, suspects in doubts.items():
        finding = f"Column {column!r} has labels that {doubt}: {listing(suspects)}."
        if suspects and not declared:
            raise DataError(
                f"{finding} Correct them or, if each is a level of its own, say so by converting "
                "the column with .astype('category')."
            )
        if suspects:
            warn(f"{finding} It is categorical, so each is a level of its own.")
