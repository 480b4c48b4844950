"""A Design as plain values and arrays. Its formula is kept only as text to show."""

from typing import Any

import numpy as np
import pandas as pd

from pystanslab.design.build import Design
from pystanslab.design.components import Component, by_grouping
from pystanslab.design.fixed import Fixed
from pystanslab.design.frame import Frame
from pystanslab.design.groupings import Grouping
from pystanslab.design.response import Response
from pystanslab.families import find_family
from pystanslab.formula.parse import Expression, Formula, LinearFormula, RandomTerm
from pystanslab.formula.variables import Variable, Variables

Arrays = dict[str, np.ndarray]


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


def restore_design(record: dict[str, Any], arrays: Arrays) -> Design:
    values, trials = arrays["response"], arrays["trials"].astype(float)

    def columns(key: str, own: dict[str, Any]) -> Fixed:
        terms = {name: tuple(places) for name, places in own["terms"].items()}
        offset = arrays.get(f"{key}_offset", np.zeros(len(values)))
        return Fixed(arrays[f"{key}_matrix"], offset, tuple(own["names"]), terms, None)

    groupings = [
        Grouping(
            tuple(Variable(name, True, name) for name in own["variables"]),
            tuple(map(tuple, own["levels"])),
            arrays[f"grouping{number}_codes"],
            arrays.get(f"grouping{number}_covariance"),
        )
        for number, own in enumerate(record["groupings"])
    ]
    components = []
    for number, own in enumerate(record["random"]):
        grouping, fixed = groupings[own["grouping"]], columns(f"random{number}", own)
        term = RandomTerm(own["text"], LinearFormula(""), grouping.variables, own["correlated"])
        components += [Component(term, grouping, fixed, at) for at in range(len(fixed.names))]
    se = record["se"] and Expression(record["se"], "")
    design = Design(
        Formula(record["formula"], (), {}, Variables([]), se),
        *find_family(record["family"], record["link"]),
        Frame(pd.DataFrame(), pd.RangeIndex(len(values)), record["rows_dropped"], frozenset()),
        Response(record["response"], values, trials, record["success"], arrays.get("se")),
        {dpar: columns(dpar, own) for dpar, own in record["fixed"].items()},
        tuple(components),
        1.0,
    )
    return design.with_response(values)
