"""New rows, coded exactly as the model's own were."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pystanslab.arrays import Ints
from pystanslab.data.frame import Frame, as_table, reads_data, select
from pystanslab.data.labels import find_lookalike, label_text
from pystanslab.design.build import Design
from pystanslab.design.fixed import Fixed, rebuild_columns
from pystanslab.design.groupings import Grouping, find_groups
from pystanslab.design.relatedness import relatives_among
from pystanslab.errors import DataError, listing, suggestion
from pystanslab.formula.parse import LinearFormula
from pystanslab.formula.variables import find_column


def encode_new(design: Design, part: LinearFormula, fitted: Fixed, frame: Frame) -> Fixed:
    return rebuild_columns(fitted, part, frame, design.formula.variables)


@reads_data
def new_frame(design: Design, data: object, dpar: str, *, with_groups: bool) -> Frame:
    """Only the columns that this prediction needs."""
    part, used = design.formula.dpars[dpar], design.formula.variables.used
    table, random = as_table(data), part.random * with_groups
    fixed = " ".join([part.fixed, *(offset.code for offset in part.offsets)])
    code = " ".join([fixed, *(term.effects.fixed for term in random)])
    grouping = [variable for term in random for variable in term.group]
    needed = {}
    for variable, alias in used.items():
        if alias in code or variable in grouping:
            if (name := find_column(variable.column, list(table.columns))) is None:
                hint = " Pass group_effects=False to do without it." * (alias not in fixed)
                raise DataError(f"The new data have no column {variable.column!r}.{hint}")
            needed[replace(variable, column=name)] = alias
    known = {
        alias: column.cat.categories
        for alias, column in design.frame.values.items()
        if isinstance(column.dtype, pd.CategoricalDtype)
    }
    frame = select(table, needed, drop_missing=False, labelled=known.keys())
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
    valid = [label_text(level) for level in levels]
    labels = [label_text(label) for label in column.categories]
    if unseen := [label for label in labels if label not in valid]:
        raise DataError(
            f"Column {name!r} has levels that the fitted data did not: {listing(unseen)}. "
            f"{suggestion(unseen[0], valid)}"
        )
    codes = np.array([valid.index(label) for label in labels])[column.codes]
    return pd.Categorical.from_codes(codes, levels)


@reads_data
def known_groups(design: Design, grouping: Grouping, frame: Frame) -> tuple[Ints, list[str]]:
    """Each row's place among the fitted groups and then the new ones; and their labels."""
    found = find_groups(grouping.variables, frame, design.formula.variables)
    places = {level: index for index, level in enumerate(grouping.levels)}
    new = [level for level in found.levels if level not in places]
    labels = replace(found, levels=tuple(new)).labels
    in_matrix = relatives_among(grouping, labels)
    _refuse_lookalikes(grouping, [level for at, level in enumerate(new) if at not in in_matrix])
    places |= {level: grouping.size + index for index, level in enumerate(new)}
    codes = np.array([places[level] for level in found.levels])[found.codes]
    return codes, labels


def _refuse_lookalikes(grouping: Grouping, new: list[tuple[str, ...]]) -> None:
    """Column by column, since a:b may pair a respelt a with a new b."""
    width = len(grouping.variables)
    relatives = [] if grouping.relatives is None else grouping.relatives.index
    related = [label.split(":") if width > 1 else [label] for label in relatives]
    for at in range(width if new else 0):
        fitted = {level[at] for level in grouping.levels}
        known = fitted | {level[at] for level in related if len(level) == width}
        if pair := find_lookalike((level[at] for level in new), known):
            label, twin = pair
            other = f"{twin!r} of the covariance matrix"
            other = f"the fitted group {twin!r}" if twin in fitted else other
            raise DataError(
                f"In column {grouping.variables[at].column!r}, {label!r} is new, but looks like "
                f"{other}. Give it the same spelling and type, or a distinct label."
            )
