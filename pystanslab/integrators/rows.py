"""Rows and their groups as Stan data."""

from pystanslab.arrays import Ints
from pystanslab.codegen.fragments import Datum, Fragments


def row_count(rows: int, comment: str = "rows") -> Fragments:
    return Fragments(data=(Datum("int<lower=1>", "N", rows, comment),))


def group_layout(codes: Ints, groups: int) -> Fragments:
    return Fragments(
        data=(
            Datum("int<lower=1>", "G", groups, "groups"),
            Datum("array[N] int", "group", codes + 1, "each row's group"),
        )
    )
