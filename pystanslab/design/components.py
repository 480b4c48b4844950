"""Variance components and their groups."""

from dataclasses import dataclass

import formulaic
import numpy as np
import pandas as pd

from pystanslab.arrays import Floats, Ints
from pystanslab.design.expressions import evaluating
from pystanslab.design.frame import Frame
from pystanslab.design.labels import label_text
from pystanslab.errors import UnsupportedError, listing
from pystanslab.formula.parse import Formula, RandomTerm
from pystanslab.formula.variables import Variables


@dataclass(frozen=True)
class Component:
    """A random intercept."""

    term: RandomTerm
    levels: tuple[tuple[str, ...], ...]  # for each group, its label in each grouping column
    codes: Ints  # each row's group

    @property
    def name(self) -> str:
        return f"1|{self.term.group_name}"

    @property
    def labels(self) -> list[str]:
        if len(self.term.group) == 1:
            return [level[0] for level in self.levels]
        # Quoting keeps ("1:1", "2") apart from ("1", "1:2").
        return [
            ":".join(repr(part) if {":", "'", '"'} & set(part) else part for part in level)
            for level in self.levels
        ]

    def sums(self, values: Floats) -> Floats:
        """The total of a vector, or of each column of a matrix, within each group."""
        totals = np.zeros((len(self.levels), *values.shape[1:]))
        np.add.at(totals, self.codes, values)
        return totals

    def deviations(self, matrix: Floats) -> Floats:
        """Each column less its group means."""
        means = self.sums(matrix) / np.bincount(self.codes)[:, None]
        return matrix - means[self.codes]


def build_components(formula: Formula, frame: Frame) -> tuple[Component, ...]:
    for dpar, part in formula.dpars.items():
        if dpar != "mu" and part.random:
            raise UnsupportedError(f"Random terms in the formula for {dpar} are not supported.")
    terms = formula.dpars["mu"].random
    for term in terms:
        with evaluating(term.text, formula.variables):
            effects = [str(effect) for effect in formulaic.Formula(term.effects)]
        if effects != ["1"]:
            raise UnsupportedError(
                f"Random slopes are not supported, as in {term.text}. "
                f"A random term must be an intercept: (1 | {term.group_name})."
            )
    if len(terms) > 1:
        names = [f"1|{term.group_name}" for term in terms]
        raise UnsupportedError(
            f"Only one random intercept is supported, but the formula has {listing(names)}."
        )
    return tuple(find_groups(term, frame, formula.variables) for term in terms)


def find_groups(term: RandomTerm, frame: Frame, variables: Variables) -> Component:
    columns: list[pd.Categorical] = [
        frame.values[variables.used[variable]].array for variable in term.group
    ]
    codes = np.zeros(len(frame.rows), dtype=np.int64)
    for column in columns:
        combined = codes * len(column.categories) + column.codes
        _, first_rows, codes = np.unique(combined, return_index=True, return_inverse=True)
    labels = [[label_text(label) for label in column[first_rows].tolist()] for column in columns]
    return Component(term, tuple(zip(*labels, strict=True)), codes)
