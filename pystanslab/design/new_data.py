"""New rows, coded exactly as the model's own were."""

import numpy as np
import pandas as pd

from pystanslab.arrays import Ints
from pystanslab.design.build import Design
from pystanslab.design.components import Component, find_groups
from pystanslab.design.frame import Frame, as_table, select
from pystanslab.errors import DataError, listing, suggestion, warn


def new_frame(design: Design, data: object, dpar: str, *, with_groups: bool) -> Frame:
    """Only the columns that this prediction needs."""
    part, used = design.formula.dpars[dpar], design.formula.variables.used
    code = " ".join([part.fixed, *(offset.code for offset in part.offsets)])
    grouping = [variable for term in part.random for variable in term.group] * with_groups
    needed = {v: alias for v, alias in used.items() if alias in code or v in grouping}
    known = {
        alias: column.cat.categories
        for alias, column in design.frame.values.items()
        if isinstance(column.dtype, pd.CategoricalDtype)
    }
    frame = select(as_table(data), needed, drop_missing=False, labelled=known.keys())
    for variable, alias in needed.items():
        column = frame.values[alias]
        if alias not in known and isinstance(column.dtype, pd.CategoricalDtype):
            raise DataError(
                f"Column {variable.column!r} was numbers in the fitted data, but holds labels such "
                f"as {column.iloc[0]!r} in the new data."
            )
        if alias in known and alias in code:
            frame.values[alias] = _known_levels(column.array, known[alias], variable.column)
    return frame


def _known_levels(column: pd.Categorical, levels: pd.Index, name: str) -> pd.Categorical:
    valid = [str(level) for level in levels]
    labels = [str(label) for label in column.categories]
    if unseen := [label for label in labels if label not in valid]:
        raise DataError(
            f"Column {name!r} has levels that the fitted data did not: {listing(unseen)}. "
            f"{suggestion(unseen[0], valid)}"
        )
    codes = np.array([valid.index(label) for label in labels])[column.codes]
    return pd.Categorical.from_codes(codes, levels)


def known_groups(design: Design, component: Component, frame: Frame) -> Ints:
    """Each row's place among the fitted groups, or -1 for a new group."""
    found = find_groups(component.term, frame, design.formula.variables)
    places = {level: index for index, level in enumerate(component.levels)}
    folded = {":".join(level).casefold() for level in component.levels}
    new = [":".join(level) for level in found.levels if level not in places]
    if doubtful := [label for label in new if label.casefold() in folded]:
        warn(f"{listing(doubtful)} differ only in case from fitted groups, and count as new ones.")
    return np.array([places.get(level, -1) for level in found.levels])[found.codes]
