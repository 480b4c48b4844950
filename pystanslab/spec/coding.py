"""The coding of a correlated term's columns in which default priors describe its effects.

At the formula's own origin, such as the year 0, a slope that varies would need a huge intercept SD
and a correlation near -1. A prior that allows neither would count as evidence against the slope. A
factor's reference level is as arbitrary. So the defaults take the columns Z·T, which depend on
neither choice, and the formula's effects are T times theirs.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import Component, Components, correlated_blocks, correlated_pairs
from pystanslab.design.working import working_response
from pystanslab.formula.variables import aliases_in

Codings = Mapping[str, Floats]  # T, by the name of each component in its term

_Product = frozenset[str]  # the factors of a term

_TIE_BREAK = 1e-4


def choose_codings(
    design: Design, given_sds: Collection[str], given_correlations: Collection[str]
) -> dict[str, Floats]:
    """None where the user's prior speaks of the formula's own intercept or correlations."""
    codings: dict[str, Floats] = {}
    for block in correlated_blocks(design.components):
        first, names = block[0], [each.name for each in block]
        is_default = [name not in given_sds for name in names]
        if first.is_intercept and is_default[0] and first.grouping.name not in given_correlations:
            codings |= dict.fromkeys(names, _coding(design, first, is_default))
    return codings


def _coding(design: Design, intercept: Component, is_default: list[bool]) -> Floats:
    """Each term is made orthogonal to its margins, and a factor's contrasts to each other."""
    terms, trials = intercept.columns.products, design.response.trials
    columns = intercept.columns.matrix * np.sqrt(trials / trials.sum())[:, None]
    coding = np.eye(columns.shape[1])
    for term, own in ((term, list(at)) for term, at in terms.items() if term):
        margins = [
            column
            for other in _margins(term, list(terms))
            for column in terms[other]
            if all(is_default[each] for each in terms[other])
        ]
        basis, triangle = np.linalg.qr(columns[:, margins])
        coding[np.ix_(margins, own)] = -np.linalg.solve(triangle, basis.T @ columns[:, own])
        if len(own) > 1 and all(is_default[each] for each in own):
            left = columns @ coding[:, own]
            basis, triangle = np.linalg.qr(left)
            # Any rotation would serve, so take one that the levels' order and names cannot move.
            axes = np.linalg.eigh((basis.T * _row_scores(design, intercept)) @ basis)[1]
            turn = np.linalg.solve(triangle, axes) * np.linalg.norm(left, axis=0)
            coding[:, own] = coding[:, own] @ turn
    return coding


def _margins(term: _Product, terms: list[_Product]) -> list[_Product]:
    """The simpler terms in its variables, as x is for x:z and for I(x**2)."""

    def variables(product: _Product) -> frozenset[str]:
        return aliases_in(" ".join(product))

    def complexity(product: _Product) -> tuple[int, ...]:
        computed = product - variables(product)
        return len(variables(product)), len(product), len(computed), terms.index(product)

    return [
        other
        for other in terms
        if variables(other) <= variables(term) and complexity(other) < complexity(term)
    ]


def _row_scores(design: Design, intercept: Component) -> Floats:
    """The working response, moved a little by its group, so that levels with equal means differ."""
    values, grouping = working_response(design)[0], intercept.grouping
    values = (values - values.mean()) / (values.std() or 1)

    def group_means(each: Floats) -> Floats:
        return (grouping.sums(each) / grouping.sums(np.ones(len(each))).clip(1))[grouping.codes]

    return values * (1 + _TIE_BREAK * (group_means(values) ** 2 + group_means(values**2)))


def coded_blocks(components: Components, codings: Codings) -> Iterator[tuple[Components, Floats]]:
    """Each block among these components that has a coding, with their part of it."""
    for block in correlated_blocks(components):
        if block[0].name in codings:
            places = [each.position for each in block]
            yield block, codings[block[0].name][np.ix_(places, places)]


def recoded(components: Components, codings: Codings) -> Components:
    """With the columns that the priors describe."""
    changed: dict[Component, Component] = {}
    for block, coding in coded_blocks(components, codings):
        places, matrix = [each.position for each in block], block[0].columns.matrix.copy()
        matrix[:, places] = matrix[:, places] @ coding
        columns = replace(block[0].columns, matrix=matrix)
        changed |= {each: replace(each, columns=columns) for each in block}
    return tuple(changed.get(each, each) for each in components)


def is_recoded(coding: Floats) -> list[bool]:
    """For each component, whether its effect differs from the formula's."""
    return (coding != np.eye(len(coding))).any(axis=1).tolist()


def covariances(design: Design, block: Components, sds: Floats, correlations: Floats) -> Floats:
    """The block's matrix at each draw, from all the design's SDs and correlations."""
    own, pairs = _places(design, block)
    matrices = np.tile(np.eye(len(block)), (len(sds), 1, 1))
    rows, columns = np.triu_indices(len(block), 1)
    matrices[:, rows, columns] = matrices[:, columns, rows] = correlations[:, pairs]
    return matrices * sds[:, own, None] * sds[:, None, own]


def convert(
    design: Design, codings: Codings, sds: Floats, correlations: Floats, *, to_formula: bool
) -> tuple[Floats, Floats]:
    """Draws of the SDs and correlations, from the priors' coding to the formula's, or back."""
    sds, correlations = sds.copy(), correlations.copy()
    for block, coding in coded_blocks(design.components, codings):
        (own, pairs), (rows, columns) = _places(design, block), np.triu_indices(len(block), 1)
        present = sds[:, own] > 0
        maps = np.where(present[:, :, None] & present[:, None], coding, np.eye(len(block)))
        maps = maps if to_formula else np.linalg.inv(maps)
        moved = maps @ covariances(design, block, sds, correlations) @ maps.mT
        sizes = np.sqrt(np.diagonal(moved, axis1=1, axis2=2).clip(1e-300))
        sds[:, own] = np.where(is_recoded(coding), sizes * present, sds[:, own])
        ratios = moved[:, rows, columns] / sizes[:, rows] / sizes[:, columns]
        correlations[:, pairs] = ratios.clip(-1, 1)
    return sds, correlations


def _places(design: Design, block: Components) -> tuple[list[int], list[int]]:
    pairs = correlated_pairs(design.components)
    return (
        [design.components.index(each) for each in block],
        [place for place, (one, other) in enumerate(pairs) if one in block and other in block],
    )
