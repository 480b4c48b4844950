"""Refusing designs on which the data can say nothing about a variance."""

import itertools
from collections.abc import Mapping

import numpy as np
from scipy import sparse

from pystanslab.arrays import Floats, Ints
from pystanslab.design.components import (
    Component,
    Components,
    by_grouping,
    correlated_blocks,
    correlated_pairs,
    effects_matrix,
    is_lone_intercept,
)
from pystanslab.design.fixed import INTERCEPT, Fixed
from pystanslab.design.groupings import Grouping, group_totals
from pystanslab.design.response import Response
from pystanslab.errors import DataError, listing
from pystanslab.families import Family

_LEAST_OWN_PART = 1e-4  # of a correlated column; with less, its correlations round to 1
_DEPENDENT = 1e-11  # the squared sine of the angle between covariance patterns


def require_identified(
    components: Components, family: Family, response: Response, fixed: Mapping[str, Fixed]
) -> None:
    for component in components:
        if cause := _lone_cause(component, family, response, fixed):
            raise DataError(f"The data cannot identify the component {component.name!r}: {cause}.")
    if is_lone_intercept(components) or not components:
        return
    # A variance of each row's own is the dispersion's part, or else a binary link's scale.
    own = np.ones((len(response.trials), int(family.has_trials)))
    own = np.linalg.qr(fixed["sigma"].matrix)[0] if "sigma" in fixed else own
    independent = tuple(each for each in components if each.grouping.relatedness is None)
    if independent:
        _require_separable(independent, own, response.trials)
    if independent != components:
        _require_separable_relatives(
            components, own, response.trials, INTERCEPT in fixed["mu"].names
        )


def _lone_cause(
    component: Component, family: Family, response: Response, fixed: Mapping[str, Fixed]
) -> str | None:
    grouping, trials, mean = component.grouping, response.trials, fixed["mu"]
    sizes, column = grouping.sums(trials), component.values * (trials > 0)
    touched = np.count_nonzero(grouping.sums(np.abs(column)))
    if np.count_nonzero(sizes) < 2:
        return "there is only one group"
    if touched < 2:
        return f"its column is zero in {'every row' if touched == 0 else 'all groups but one'}"
    one_each = sizes.max() == 1 and grouping.relatedness is None
    if one_each and "sigma" in fixed and component.is_intercept:
        return "every group has one row, so its variance cannot be told from sigma"
    if one_each and family.has_trials:
        return "every group has one binary observation"
    if grouping.relatedness is not None and not np.ptp(grouping.relatedness):
        return "its covariance matrix gives every group the same effect"
    if touched <= len(mean.names):
        basis = np.linalg.qr(mean.matrix * (trials > 0)[:, None])[0]
        if np.sum(grouping.sums(basis * column[:, None]) ** 2) > column @ column * (1 - 1e-9):
            own = "mean" if component.is_intercept else "slope"
            return f"the fixed effects already give every group its own {own}"
    return None


def _require_separable(components: Components, by_row: Floats, trials: Floats) -> None:
    """Each variance and covariance adds a pattern to the covariance of the rows. If one pattern
    is a combination of the others, no data can tell them apart."""
    columns = _orthonormal_in_blocks(components, trials)
    # Variances come before covariances, so that a correlation is blamed where it can be.
    patterns = [(each, each) for each in components] + correlated_pairs(components)
    gram = _pattern_products(patterns, columns, trials)
    names = [a.name if a is b else f"the correlations in {a.source.text}" for a, b in patterns]
    diagonals = [columns[a] * columns[b] for a, b in patterns]
    # The columns have unit length, so a pattern this small is zero.
    _require_independent(gram, names, diagonals, by_row, components, trials, floor=1e-18)


def _require_separable_relatives(
    components: Components, by_row: Floats, trials: Floats, has_intercept: bool
) -> None:
    """The same for variances alone, where some groups have a known covariance."""
    names = [each.name for each in components]
    parts = [(effects_matrix([each]), each.grouping.relatedness) for each in components]
    diagonals = [
        each.values**2 * each.grouping.variances[each.grouping.codes] for each in components
    ]
    if has_intercept:  # it takes up whatever all the rows share
        ones = np.ones(len(trials))
        names, parts, diagonals = (
            ["the intercept", *names],
            [(sparse.csr_array(ones[:, None]), None), *parts],
            [ones, *diagonals],
        )

    def product(
        one: sparse.csr_array, left: Floats | None, other: sparse.csr_array, right: Floats | None
    ) -> float:
        cells = one.T @ (other * trials[:, None])
        return float(
            (
                (cells if left is None else left @ cells)
                * (cells if right is None else cells @ right)
            ).sum()
        )

    gram = np.array([[product(*one, *other) for other in parts] for one in parts])
    _require_independent(gram, names, diagonals, by_row, components, trials)


def _require_independent(
    gram: Floats,
    names: list[str],
    diagonals: list[Floats],
    by_row: Floats,
    components: Components,
    trials: Floats,
    floor: float = 1e-300,
) -> None:
    """From the patterns' inner products and diagonals, beside the rows' own variances."""
    weighted = by_row.T * trials
    own = np.array([weighted @ diagonal for diagonal in diagonals])
    gram = np.block([[weighted @ by_row, own.T], [own, gram]])
    names = ["the residual variance"] * len(weighted) + names
    lengths = np.sqrt(np.maximum(np.diag(gram), floor))
    gram = gram / np.outer(lengths, lengths)
    for index in range(1, len(gram)):
        weights = np.linalg.solve(gram[:index, :index], gram[:index, index])
        if gram[index, index] - gram[index, :index] @ weights < _DEPENDENT:
            involved = [*itertools.compress(names, np.abs(weights) > 1e-4), names[index]]
            raise DataError(_inseparable(components, list(dict.fromkeys(involved)), trials))


def _orthonormal_in_blocks(components: Components, trials: Floats) -> dict[Component, Floats]:
    """Recoding a correlated block leaves its patterns' span alone, and keeps rounding small."""
    columns = {each: each.values / np.sqrt(trials @ each.values**2) for each in components}
    for block in correlated_blocks(components):
        for index, component in enumerate(block):
            column = columns[component]
            for earlier in block[:index] * 2:
                column = column - columns[earlier] * (trials @ (column * columns[earlier]))
            if (length := np.sqrt(trials @ column**2)) < _LEAST_OWN_PART:
                raise DataError(
                    f"The data cannot identify the component {component.name!r}: its column is "
                    f"all but a combination of the others in {component.source.text}. If it is far "
                    "from zero, as a date is, centre it."
                )
            columns[component] = column / length
    return columns


def _pattern_products(
    patterns: list[tuple[Component, Component]], columns: dict[Component, Floats], trials: Floats
) -> Floats:
    """Their inner products, from the sums in each cell of two factors."""
    gram = np.zeros((len(patterns), len(patterns)))
    factors = by_grouping(columns)

    def places(grouping: Grouping) -> Ints:
        members = factors[grouping]
        return np.array(
            [
                (index, members.index(a), members.index(b))
                for index, (a, b) in enumerate(patterns)
                if a.grouping is grouping
            ]
        ).T

    for one, other in itertools.combinations_with_replacement(factors, 2):
        cells, cell = np.unique(one.codes * other.size + other.codes, return_inverse=True)
        right = np.column_stack([columns[each] for each in factors[other]]) * trials[:, None]
        sums = [group_totals(right * columns[a][:, None], cell, len(cells)) for a in factors[one]]
        products = np.tensordot(sums, sums, axes=(1, 1))
        (rows, a, b), (others, c, d) = places(one)[:, :, None], places(other)[:, None, :]
        gram[rows, others] = gram[others, rows] = (products[a, c, b, d] + products[a, d, b, c]) / 2
    return gram


def _inseparable(components: Components, involved: list[str], trials: Floats) -> str:
    message = f"The data cannot identify {listing(involved)}: no response could tell them apart."
    rows = trials > 0
    for each in components:
        codes, column = each.grouping.codes[rows], each.values[rows]
        first = np.zeros(each.grouping.size)
        first[codes] = column
        suspect = each.name in involved or any(each.source.text in name for name in involved)
        if suspect and not each.is_intercept and np.array_equal(first[codes], column):
            return (
                f"{message} The column of {each.name!r} does not vary within any group. Remove "
                "that slope or, for a variance at each level of a factor, write (0 + f || group)."
            )
    if "the residual variance" in involved:
        return f"{message} There are too few rows in each group for so many random effects."
    return f"{message} Remove one of the terms, or write || for no correlations."
