"""The linear predictor of a point estimate, for the fitted rows or for new ones."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.data.frame import Frame
from pystanslab.design.build import Design
from pystanslab.design.new_data import encode_new, known_groups, new_frame
from pystanslab.design.relatedness import inherited_effects


def linear_predictor(
    design: Design,
    dpar: str,
    coefficients: Floats,
    effects: Mapping[str, Floats] | None,
    new_data: object,
) -> pd.Series:
    """`effects` holds those of each component with a nonzero SD; None omits all effects."""
    frame, fixed = design.frame, design.fixed[dpar]
    if new_data is not None:
        frame = new_frame(design, new_data, dpar, with_groups=effects is not None)
        fixed = encode_new(design, design.formula.dpars[dpar], fixed, frame)
    eta = fixed.offset + fixed.matrix @ coefficients
    if effects is not None:
        eta += _group_terms(design, effects, None if new_data is None else frame)
    return pd.Series(eta, index=frame.rows, name=dpar)


def _group_terms(
    design: Design, effects: Mapping[str, Floats], new: Frame | None
) -> Floats | float:
    columns = {each.source: each.columns for each in design.components}
    groups = {each.grouping: (each.grouping.codes, list[str]()) for each in design.components}
    if new is not None:
        columns = {
            term: encode_new(design, term.effects, own, new) for term, own in columns.items()
        }
        groups = {grouping: known_groups(design, grouping, new) for grouping in groups}
    total: Floats | float = 0.0
    for each in design.components_among(effects):
        (codes, unseen), fitted = groups[each.grouping], effects[each.name]
        every = np.append(fitted, inherited_effects(each.grouping, unseen, fitted))
        total = total + columns[each.source].matrix[:, each.position] * every[codes]
    return total
