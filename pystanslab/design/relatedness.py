"""Known covariances between groups, matched to the data by label."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.design.groupings import Grouping
from pystanslab.design.labels import label_text, likeness
from pystanslab.errors import DataError, listing, suggestion

MAX_RELATED = 15_000
# Relative to the largest variance. Files round their entries, which blurs a zero eigenvalue.
_ROUNDING = 1e-6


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
    if unmatched := [label for label in rows if label not in columns]:
        raise DataError(f"{owner} has rows with no column of the same label: {listing(unmatched)}.")
    if absent := [label for label in grouping.labels if label not in rows]:
        near = {likeness(label): label for label in rows}.get(likeness(absent[0]))
        hint = f" Is {absent[0]!r} its {near!r}?" if near else ""
        raise DataError(f"{owner} lacks these groups: {listing(absent)}.{hint}")
    try:
        matrix = table.to_numpy(dtype=float)[:, [columns[label] for label in rows]]
    except (TypeError, ValueError) as error:
        raise DataError(f"{owner} must hold only numbers: {error}.") from None
    _require_covariance(matrix, list(rows), owner)
    used = [rows[label] for label in grouping.labels]
    matrix = matrix[np.ix_(used, used)]
    if not matrix.any():
        raise DataError(f"{owner} is zero for every group in the data.")
    return replace(grouping, relatedness=(matrix + matrix.T) / 2)


def _places(labels: pd.Index, owner: str) -> dict[str, int]:
    texts = [label_text(label) for label in labels]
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
    rounding = _ROUNDING * np.abs(matrix).max()
    if (asymmetry := np.abs(matrix - matrix.T)).max() > rounding:
        raise DataError(f"{owner} is not symmetric, as at {worst(asymmetry)}.")
    try:
        np.linalg.cholesky(matrix + (rounding * len(matrix) ** 0.5 + 1e-300) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        raise DataError(
            f"{owner} has a negative eigenvalue, {np.linalg.eigvalsh(matrix)[0]:.3g}. Is it a "
            "matrix of distances, or were its entries rounded to a few decimals?"
        ) from None
