"""Grouping factors: which group each row is in."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats, Ints
from pystanslab.data.frame import Frame
from pystanslab.data.labels import label_text
from pystanslab.formula.variables import Variable, Variables


@dataclass(frozen=True, eq=False)
class Grouping:
    variables: tuple[Variable, ...]  # several for a:b
    levels: tuple[tuple[str, ...], ...]  # for each group, its label in each grouping column
    codes: Ints  # each row's group
    relatedness: Floats | None = None  # the groups' covariance, up to a factor
    relatives: pd.DataFrame | None = None  # that of each label without data (a row) with them

    @property
    def name(self) -> str:
        return ":".join(variable.display for variable in self.variables)

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def labels(self) -> list[str]:
        if len(self.variables) == 1:
            return [level[0] for level in self.levels]
        # Quoting keeps ("1:1", "2") apart from ("1", "1:2").
        return [
            ":".join(repr(part) if {":", "'", '"'} & set(part) else part for part in level)
            for level in self.levels
        ]

    @property
    def variances(self) -> Floats:
        return np.ones(self.size) if self.relatedness is None else np.diag(self.relatedness)

    @functools.cached_property
    def root(self) -> Floats:
        """Of the known covariance, which may be singular."""
        assert self.relatedness is not None
        levels, axes = np.linalg.eigh(self.relatedness)
        return axes * np.sqrt(levels.clip(0))

    def sums(self, values: Floats) -> Floats:
        """The total of a vector, or of each entry of an array, within each group."""
        return group_totals(values, self.codes, self.size)

    def parents(self, other: "Grouping") -> Ints | None:
        """The other's group that holds each of these, or None if they are not nested in it."""
        parents = np.zeros(self.size, dtype=np.int64)
        parents[self.codes] = other.codes
        return parents if np.array_equal(parents[self.codes], other.codes) else None


def group_totals(values: Floats, codes: Ints, groups: int) -> Floats:
    totals = [np.bincount(codes, column, groups) for column in values.reshape(len(codes), -1).T]
    return np.array(totals, dtype=float).T.reshape(groups, *values.shape[1:])


def find_groups(group: tuple[Variable, ...], frame: Frame, variables: Variables) -> Grouping:
    columns: list[pd.Categorical] = [
        frame.values[variables.used[variable]].array for variable in group
    ]
    codes = np.zeros(len(frame.rows), dtype=np.int64)
    for column in columns:
        combined = codes * len(column.categories) + column.codes
        _, first_rows, codes = np.unique(combined, return_index=True, return_inverse=True)
    labels = [[label_text(label) for label in column[first_rows].tolist()] for column in columns]
    return Grouping(group, tuple(zip(*labels, strict=True)), codes)
