"""Variance components: one for each column of each random term."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, mean_and_sd
from pystanslab.data.frame import Frame
from pystanslab.design.fixed import INTERCEPT, Fixed, build_columns
from pystanslab.design.groupings import Grouping, find_groups
from pystanslab.design.relatedness import require_known_groups, with_relatedness
from pystanslab.errors import FormulaError, UnsupportedError, listing
from pystanslab.formula.parse import Formula, RandomTerm

MAX_COMPONENTS = 50
MAX_CORRELATED = 16
MAX_GROUPINGS = 12


@dataclass(frozen=True, eq=False)
class Component:
    source: RandomTerm
    grouping: Grouping
    columns: Fixed  # all that stand left of its bar
    position: int  # among them

    @property
    def name(self) -> str:
        return self._named(self.columns.names[self.position])

    @property
    def term(self) -> str:
        """The name that it shares with the other columns of a factor."""
        terms = self.columns.terms
        return self._named(next(name for name, at in terms.items() if self.position in at))

    @property
    def is_intercept(self) -> bool:
        return self.columns.names[self.position] == INTERCEPT

    @property
    def values(self) -> Floats:
        return self.columns.matrix[:, self.position]

    def spread(self, trials: Floats) -> float:
        """What an SD of 1 does to the linear predictor."""
        mean, sd = mean_and_sd(self.values, trials)
        return (sd or abs(mean)) * math.sqrt(self.grouping.variances.mean())

    def _named(self, column: str) -> str:
        return f"{'1' if column == INTERCEPT else column}|{self.grouping.name}"


Components = tuple[Component, ...]


def by_grouping(components: Iterable[Component]) -> dict[Grouping, Components]:
    grouped: dict[Grouping, Components] = {}
    for component in components:
        grouped[component.grouping] = (*grouped.get(component.grouping, ()), component)
    return grouped


def correlated_blocks(components: Iterable[Component]) -> list[Components]:
    """The sets of two or more that share a single bar."""
    terms = itertools.groupby(components, key=lambda component: component.source)
    blocks = [tuple(members) for source, members in terms if source.correlated]
    return [block for block in blocks if len(block) > 1]


def correlated_pairs(components: Iterable[Component]) -> list[tuple[Component, Component]]:
    blocks = correlated_blocks(components)
    return [pair for block in blocks for pair in itertools.combinations(block, 2)]


def column_matrix(components: Iterable[Component]) -> Floats:
    return np.column_stack([component.values for component in components])


def effects_matrix(components: Iterable[Component]) -> sparse.csr_array:
    """Z, with a column for each group of each component in turn."""
    members = list(components)
    firsts = np.cumsum([0, *(each.grouping.size for each in members)])
    places = np.column_stack([each.grouping.codes for each in members]) + firsts[:-1]
    rows = np.arange(0, places.size + 1, len(members))
    return sparse.csr_array(
        (column_matrix(members).ravel(), places.ravel(), rows), shape=(len(places), firsts[-1])
    )


def is_lone_intercept(components: Components) -> bool:
    return (
        len(components) == 1
        and components[0].is_intercept
        and components[0].grouping.relatedness is None
    )


def build_components(formula: Formula, frame: Frame, cov: object) -> Components:
    for dpar, part in formula.dpars.items():
        if dpar != "mu" and part.random:
            raise UnsupportedError(f"Random terms in the formula for {dpar} are not supported.")
    names = [":".join(each.display for each in term.group) for term in formula.dpars["mu"].random]
    matrices = require_known_groups({} if cov is None else cov, names)
    groupings: dict[frozenset[str], Grouping] = {}  # a:b is b:a
    components: list[Component] = []
    for term in formula.dpars["mu"].random:
        key = frozenset(variable.column for variable in term.group)
        if key not in groupings:
            groupings[key] = find_groups(term.group, frame, formula.variables)
            for name in matrices:
                if sorted(name.split(":")) == sorted(groupings[key].name.split(":")):
                    groupings[key] = with_relatedness(groupings[key], matrices[name])
        columns = build_columns(term.effects, frame, formula.variables, MAX_COMPONENTS)
        if not columns.names:
            raise FormulaError(f"The random term {term.text} has no intercept and no slope.")
        components += [
            Component(term, groupings[key], columns, place) for place in range(len(columns.names))
        ]
        _require_within_limits(term, len(columns.names), len(components), len(groupings))
    _require_distinct(components)
    return tuple(components)


def _require_within_limits(term: RandomTerm, columns: int, components: int, groupings: int) -> None:
    if term.correlated and columns > MAX_CORRELATED:
        raise UnsupportedError(
            f"{term.text} has {columns} correlated columns, past the limit of {MAX_CORRELATED}. "
            "Write || for no correlations, or group by the factor, as in (1 | group:factor)."
        )
    if components > MAX_COMPONENTS or groupings > MAX_GROUPINGS:
        raise UnsupportedError(
            f"At {term.text} the formula passes the limit of {MAX_COMPONENTS} variance components "
            f"and {MAX_GROUPINGS} grouping factors."
        )


def _require_distinct(components: list[Component]) -> None:
    for first, second in itertools.combinations(components, 2):
        if first.name == second.name:
            hint = " A slope brings an intercept unless written as (0 + x | group)."
            raise FormulaError(
                f"The component {first.name!r} is in the formula twice, from "
                f"{listing([first.source.text, second.source.text])}."
                + hint
                * (len(first.columns.names) + len(second.columns.names) > 2)
            )
