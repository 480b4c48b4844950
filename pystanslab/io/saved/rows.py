"""The user's labels for the rows, as plain values or an array."""

import datetime
import decimal
import uuid
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from pystanslab.draws.datatree import row_labels
from pystanslab.io.saved.damage import Arrays, require, take


class RowsRecord(TypedDict):
    dtype: str
    labels: list[Any]  # empty if they are in an array


def _moment(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _zone(moment: datetime.datetime) -> str | None:
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


# For each label that JSON lacks: its class, its parts, and how to put them together again.
_KINDS: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "tuple": (tuple, lambda x: x, lambda *parts: parts),
    "NA": (type(pd.NA), lambda x: [], lambda: pd.NA),
    "NaT": (type(pd.NaT), lambda x: [], lambda: pd.NaT),
    "datetime": (datetime.datetime, lambda x: [x.isoformat(), _zone(x)], _moment),
    "date": (datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, lambda x: [str(pd.Timedelta(x))], pd.Timedelta),
    "period": (
        pd.Period,
        lambda x: [x.ordinal, x.freqstr],
        lambda ordinal, freq: pd.Period(ordinal=ordinal, freq=freq),
    ),
    "interval": (pd.Interval, lambda x: [x.left, x.right, x.closed], pd.Interval),
    "decimal": (decimal.Decimal, lambda x: [str(x)], decimal.Decimal),
    "uuid": (uuid.UUID, lambda x: [str(x)], uuid.UUID),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
}


def store_rows(rows: pd.Index) -> tuple[RowsRecord, Arrays]:
    labels = row_labels(rows).to_numpy()
    if labels.dtype.kind not in "iumM":
        return {"dtype": labels.dtype.name, "labels": [_plain(each) for each in labels]}, {}
    return {"dtype": labels.dtype.name, "labels": []}, {"row_labels": labels.astype(np.int64)}


def restore_rows(record: RowsRecord, arrays: Arrays, count: int) -> pd.Index:
    dtype = np.dtype(record["dtype"])
    if dtype.kind in "iumM":
        require(not record["labels"], "the list of row labels")
        return pd.Index(take(arrays, "row_labels", (count,), "i").astype(dtype))
    require(len(record["labels"]) == count, "the list of row labels")
    return pd.Index([_label(each) for each in record["labels"]], dtype=dtype, tupleize_cols=False)


def for_other_readers(rows: pd.Index) -> np.ndarray:
    """As netCDF can hold them: numbers and plain dates as they are, and the rest as text."""
    labels = row_labels(rows).to_numpy()
    if labels.dtype.kind in "iufM":
        return labels
    texts = (str(each).replace("\0", r"\0").encode(errors="backslashreplace") for each in labels)
    return np.array([each.decode() for each in texts], dtype=object)


def _plain(label: Any) -> Any:
    if isinstance(label, np.datetime64 | np.timedelta64):
        label = pd.Index([label])[0]
    label = label.item() if isinstance(label, np.generic) else label
    if label is None or isinstance(label, str | int | float):
        return label
    for name, (kind, parts, _) in _KINDS.items():
        if isinstance(label, kind):
            return [name, *map(_plain, parts(label))]
    return str(label)  # to rebuild any other object would run code from the file


def _label(plain: Any) -> Any:
    require(not isinstance(plain, dict), "a row label")
    return _KINDS[plain[0]][2](*map(_label, plain[1:])) if isinstance(plain, list) else plain
