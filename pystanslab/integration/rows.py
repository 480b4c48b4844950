"""Rows laid out for Stan, so that each group's are adjacent."""

import numpy as np

from pystanslab.arrays import Ints
from pystanslab.program.fragments import Datum, Fragments


def row_count(rows: int, comment: str = "rows") -> Fragments:
    return Fragments(data=(Datum("int<lower=1>", "N", rows, comment),))


def group_layout(sorted_codes: Ints, groups: int) -> Fragments:
    start = np.searchsorted(sorted_codes, np.arange(groups + 1)) + 1
    return Fragments(
        data=(
            Datum("int<lower=1>", "G", groups, "groups"),
            Datum("array[N] int", "group", sorted_codes + 1, "each row's group, in rising order"),
            Datum("array[G + 1] int", "start", start, "each group's first row"),
        )
    )
