"""A rough value of the linear predictor from each row alone, and its precision."""

import numpy as np

from pystanslab.arrays import Floats, residuals
from pystanslab.design.build import Design


def working_response(design: Design) -> tuple[Floats, Floats]:
    response, mean = design.response, design.fixed["mu"]
    if design.family.is_count:
        values, precisions = design.link.guess(response.values, response.trials)
        for each in design.family.dispersions.values():  # each adds variance on the link scale
            precisions = 1 / (1 / precisions + each.typical**each.variance_power)
        return values, precisions
    values = design.link.apply(response.values)
    if response.se is not None:
        return values, response.se**-2.0
    squares = np.sum(residuals(mean.matrix, values - mean.offset) ** 2)
    variance = squares / max(len(values) - len(mean.names), 1)
    return values, np.full(len(values), 1 / variance)


def open_sides(design: Design, counts: Floats, trials: Floats) -> Floats:
    """The way in which the likelihood of each count rises for ever: -1, 1, or 0 for neither."""
    is_full = (counts == trials) & design.family.has_trials
    return is_full.astype(float) - ((counts == 0) & design.family.is_count)
