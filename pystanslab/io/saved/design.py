"""A Design as plain values and arrays. Its formula is kept only as text to show."""

from typing import Annotated, Any, TypedDict

import numpy as np
import pandas as pd

from pystanslab.data.frame import Frame
from pystanslab.design.build import Design
from pystanslab.design.components import Component, by_grouping
from pystanslab.design.fixed import Fixed
from pystanslab.design.groupings import Grouping
from pystanslab.design.response import Response
from pystanslab.families import Family, find_family
from pystanslab.formula.parse import Expression, Formula, LinearFormula, RandomTerm
from pystanslab.formula.variables import Variable, Variables
from pystanslab.io.saved.damage import Arrays, require, require_type, take


class _Columns(TypedDict):
    names: list[str]
    terms: dict[str, list[int]]


class _Term(_Columns):
    text: str
    correlated: bool
    grouping: int


class _Grouping(TypedDict):
    variables: Annotated[list[str], len]
    levels: list[list[str]]


class _Record(TypedDict):
    formula: str
    family: str
    link: str
    rows_dropped: Annotated[int, lambda x: x >= 0]
    response: str
    success: str | None
    se: Annotated[str, len] | None
    fixed: dict[str, _Columns]
    groupings: list[_Grouping]
    random: list[_Term]


def store_design(design: Design) -> tuple[dict[str, Any], Arrays]:
    response, groupings = design.response, list(by_grouping(design.components))
    arrays: Arrays = {"response": response.values, "trials": response.trials.astype(np.int64)}
    if response.se is not None:
        arrays["se"] = response.se

    def columns(key: str, fixed: Fixed) -> dict[str, Any]:
        arrays[f"{key}_matrix"] = fixed.matrix
        if fixed.offset.any():
            arrays[f"{key}_offset"] = fixed.offset
        return {"names": fixed.names, "terms": fixed.terms}

    for number, grouping in enumerate(groupings):
        arrays[f"grouping{number}_codes"] = grouping.codes
        if grouping.relatedness is not None:
            arrays[f"grouping{number}_covariance"] = grouping.relatedness
    terms = [each for each in design.components if each.position == 0]
    record = {
        "formula": design.formula.text,
        "family": design.family.name,
        "link": design.link.name,
        "rows_dropped": design.frame.dropped,
        "response": response.name,
        "success": response.success,
        "se": design.formula.se and design.formula.se.text,
        "fixed": {dpar: columns(dpar, fixed) for dpar, fixed in design.fixed.items()},
        "groupings": [
            {"variables": [x.display for x in each.variables], "levels": each.levels}
            for each in groupings
        ],
        "random": [
            columns(f"random{number}", each.columns)
            | {
                "text": each.source.text,
                "correlated": each.source.correlated,
                "grouping": groupings.index(each.grouping),
            }
            for number, each in enumerate(terms)
        ],
    }
    return record, arrays


def restore_design(record: dict[str, Any], arrays: Arrays, rows: pd.Index) -> Design:
    require_type(record, _Record, "design")
    for name, each in arrays.items():
        require_type(each, np.ndarray, f"the array {name!r}")
    count, (family, link) = len(rows), find_family(record["family"], record["link"])
    response = _restore_response(record, arrays, family, count)
    require(tuple(record["fixed"]) == (("mu",) if record["se"] else family.dpars), "design.fixed")

    def columns(key: str, own: dict[str, Any]) -> Fixed:
        names, terms = tuple(own["names"]), {x: tuple(at) for x, at in own["terms"].items()}
        places = sorted(place for each in terms.values() for place in each)
        require(places == list(range(len(set(names)))) == list(range(len(names))), f"design.{key}")
        matrix, name = take(arrays, f"{key}_matrix", (count, len(names))), f"{key}_offset"
        offset = take(arrays, name, (count,)) if name in arrays else np.zeros(count)
        return Fixed(matrix, offset, names, terms, None)

    groupings = [
        _restore_grouping(f"grouping{number}", own, arrays, count)
        for number, own in enumerate(record["groupings"])
    ]
    used = {own["grouping"] for own in record["random"]}
    require(used == set(range(len(groupings))), "design.random")
    components = []
    for number, own in enumerate(record["random"]):
        grouping, fixed = groupings[own["grouping"]], columns(f"random{number}", own)
        term = RandomTerm(own["text"], LinearFormula(""), grouping.variables, own["correlated"])
        components += [Component(term, grouping, fixed, at) for at in range(len(fixed.names))]
    se = record["se"] and Expression(record["se"], "")
    design = Design(
        Formula(record["formula"], (), {}, Variables([]), se),
        family,
        link,
        Frame(pd.DataFrame(), rows, record["rows_dropped"], frozenset()),
        response,
        {dpar: columns(dpar, own) for dpar, own in record["fixed"].items()},
        tuple(components),
    )
    return design.with_response(response.values)


def _restore_response(
    record: dict[str, Any], arrays: Arrays, family: Family, count: int
) -> Response:
    values = take(arrays, "response", (count,))
    trials = take(arrays, "trials", (count,), "i").astype(float)
    is_whole = (values >= 0) & (values == values.round())
    is_possible = {
        "real": True,
        "positive": family.is_normal or values > 0,
        "unit": (values > 0) & (values < 1),
        "counts": is_whole,
        "trials": is_whole & (values <= trials),
    }[family.support]
    require(np.all(is_possible), "the response")
    require(trials.any() and (family.support == "trials" or (trials == 1).all()), "the response")
    se = take(arrays, "se", (count,)) if record["se"] else None
    require(se is None or (family.is_normal and (se > 0).all()), "the array 'se'")
    return Response(record["response"], values, trials, record["success"], se)


def _restore_grouping(key: str, record: dict[str, Any], arrays: Arrays, count: int) -> Grouping:
    variables = tuple(Variable(name, True, name) for name in record["variables"])
    levels = tuple(map(tuple, record["levels"]))
    require({len(each) for each in levels} == {len(variables)}, f"design.{key}")
    codes, size = take(arrays, f"{key}_codes", (count,), "i"), len(set(levels))
    require(size == len(levels) and np.array_equal(np.unique(codes), range(size)), f"design.{key}")
    covariance = None
    if (name := f"{key}_covariance") in arrays:
        covariance = take(arrays, name, (size, size))
        require(np.array_equal(covariance, covariance.T), f"the array {name!r}")
        # Rounding may have left it a little short of positive, by less than this.
        slack = 1e-4 * size**0.5 * np.abs(covariance).max()
        np.linalg.cholesky(covariance + slack * np.eye(size))
    return Grouping(variables, levels, codes, covariance)
