"""Known covariances between groups, matched to the data by label."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.data.frame import reads_data
from pystanslab.data.labels import label_text, likeness
from pystanslab.design.groupings import Grouping
from pystanslab.errors import DataError, listing, suggestion

MAX_RELATED = 10_000


def require_known_groups(cov: object, groups: list[str]) -> Mapping[str, pd.DataFrame]:
    if not isinstance(cov, Mapping):
        raise DataError(
            "cov must be a dict from a grouping column to its labelled square DataFrame."
        )
    for name in cov:
        if name not in groups:
            raise DataError(
                f"cov names {name!r}, which groups no random term. {suggestion(name, groups)}"
            )
    return cov


@reads_data
def with_relatedness(grouping: Grouping, table: pd.DataFrame) -> Grouping:
    owner = f"The covariance matrix of {grouping.name!r}"
    if not isinstance(table, pd.DataFrame) or table.shape[0] != table.shape[1]:
        raise DataError(
            f"{owner} must be a square DataFrame with the groups' labels as its index and columns. "
            "From a file, use pandas.read_csv(file, index_col=0)."
        )
    if len(table) > MAX_RELATED:
        raise DataError(f"{owner} has {len(table):,} rows, past the limit of {MAX_RELATED:,}.")
    rows, columns = (_places(labels, owner) for labels in (table.index, table.columns))
    order = _find(rows, columns)
    if unmatched := [label for label, at in zip(rows, order, strict=True) if at is None]:
        raise DataError(f"{owner} has rows with no column of the same label: {listing(unmatched)}.")
    used = _find(grouping.labels, rows)
    if absent := [label for label, at in zip(grouping.labels, used, strict=True) if at is None]:
        near = {likeness(label): label for label in rows}.get(likeness(absent[0]))
        hint = f" Is {absent[0]!r} its {near!r}?" if near else ""
        raise DataError(f"{owner} lacks these groups: {listing(absent)}.{hint}")
    try:
        matrix = table.to_numpy(dtype=float)[:, order]
    except (TypeError, ValueError) as error:
        raise DataError(f"{owner} must hold only numbers: {error}.") from None
    _require_covariance(matrix, list(rows), owner)
    columns_used = matrix[:, np.array(used)]
    labelled = pd.DataFrame(columns_used, index=list(rows))
    relatives, matrix = labelled.drop(labelled.index[used]), columns_used[np.array(used)]
    if not matrix.any():
        raise DataError(f"{owner} is zero for every group in the data.")
    return replace(grouping, relatedness=(matrix + matrix.T) / 2, relatives=relatives)


def inherited_effects(grouping: Grouping, labels: list[str], effects: Floats) -> Floats:
    """The expected effects of groups without data: zero, unless the covariance has them."""
    expected = np.zeros(len(labels))
    if found := relatives_among(grouping, labels):
        assert grouping.relatives is not None
        assert grouping.relatedness is not None
        weights = np.linalg.lstsq(grouping.relatedness, effects, rcond=1e-8)[0]
        expected[list(found)] = grouping.relatives.to_numpy()[list(found.values())] @ weights
    return expected


def relatives_among(grouping: Grouping, labels: list[str]) -> dict[int, int]:
    """From the place of each label that the covariance has, to its place among the relatives."""
    if grouping.relatives is None or not labels:
        return {}
    places = {label: place for place, label in enumerate(grouping.relatives.index)}
    return {at: place for at, place in enumerate(_find(labels, places)) if place is not None}


def _find(labels: Iterable[str], places: dict[str, int]) -> list[int | None]:
    """read_csv turns an index of 001 or 1.0 into the number 1, but leaves the columns as text."""
    numbers: dict[object, int | None] = {}
    for label, place in places.items():
        if isinstance(number := likeness(label), Decimal):
            numbers[number] = None if number in numbers else place
    return [places.get(label, numbers.get(likeness(label))) for label in labels]


def _places(labels: pd.Index, owner: str) -> dict[str, int]:
    texts = [
        ":".join(map(label_text, each if isinstance(each, tuple) else [each])) for each in labels
    ]
    if repeated := [label for label, count in Counter(texts).items() if count > 1]:
        raise DataError(f"{owner} has these labels twice: {listing(repeated)}.")
    return {label: place for place, label in enumerate(texts)}


def _require_covariance(matrix: Floats, labels: list[str], owner: str) -> None:
    def worst(entries: np.ndarray) -> str:
        return listing(labels[at] for at in np.unravel_index(entries.argmax(), entries.shape))

    if not np.isfinite(matrix).all():
        raise DataError(
            f"{owner} has a missing or infinite entry at {worst(~np.isfinite(matrix))}."
        )
    # On the scale of correlations. Files round their entries, which blurs a zero eigenvalue.
    sds = np.sqrt(np.abs(np.diag(matrix)) + 1e-12 * np.abs(matrix).max() + 1e-300)
    scaled = matrix / np.outer(sds, sds)
    rounding = 1e-4 if np.array_equal(matrix, matrix.round(5)) else 1e-6
    if (asymmetry := np.abs(scaled - scaled.T)).max() > rounding:
        raise DataError(f"{owner} is not symmetric, as at {worst(asymmetry)}.")
    try:
        np.linalg.cholesky(scaled + rounding * len(matrix) ** 0.5 * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        raise DataError(
            f"{owner} has a negative eigenvalue, {np.linalg.eigvalsh(matrix)[0]:.3g}. Is it a "
            "matrix of distances, or were its entries rounded to under four decimals?"
        ) from None
