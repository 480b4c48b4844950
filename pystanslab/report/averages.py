"""Estimates averaged over the hypotheses, or over those in which a component is present."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.design.components import correlated_pairs
from pystanslab.inference.comparison import Comparison
from pystanslab.progress import Progress
from pystanslab.report.quantities import labels_of, quantities

AVERAGED, GIVEN_POSITIVE = "averaged", "given positive"
_DRAWS_A_RUN = 4000


def estimates_table(comparison: Comparison, level: float, progress: Progress) -> pd.DataFrame:
    """Every run's draws count by its probability, however small, so each row has enough."""
    log_masses = comparison.log_masses
    draws, present = [], []
    for posterior in comparison.posteriors:
        points = np.concatenate(posterior.points)
        draws.append(
            quantities(posterior.target, points[:: len(points) // _DRAWS_A_RUN or 1], progress)
        )
        present.append(set(posterior.target.submodel.components))
    rows = {}
    for quantity, column, name, basis, needed in _rows(comparison):
        runs = [index for index, components in enumerate(present) if needed <= components]
        values = [draws[index][quantity][:, column] for index in runs]
        sizes = np.array([len(each) for each in values])
        weights = np.repeat(special.softmax(log_masses[runs]) / sizes, sizes)
        rows[quantity, name, basis] = _summary(np.concatenate(values), weights, level)
    table = pd.DataFrame(
        rows.values(), pd.MultiIndex.from_tuples(rows, names=["quantity", "name", "basis"])
    )
    return table.sort_index(level="quantity", sort_remaining=False)


def _rows(comparison: Comparison) -> Iterator[tuple[str, int, str, str, set[str]]]:
    """Each row's quantity, column, name and basis, and the components that it needs present."""
    design = comparison.spec.design
    pairs = correlated_pairs(design.components)
    for quantity, (dimension, labels) in labels_of(design).items():
        for column, name in enumerate(labels):
            if quantity == "cor":
                yield quantity, column, name, GIVEN_POSITIVE, {each.name for each in pairs[column]}
                continue
            yield quantity, column, name, AVERAGED, set()
            if dimension == "component":
                yield quantity, column, name, GIVEN_POSITIVE, {name}
    if design.has_constant_sigma:
        yield "sigma", 0, "sigma", AVERAGED, set()


def _summary(values: Floats, weights: Floats, level: float) -> dict[str, float]:
    mean = float(weights @ values)
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    lower, median, upper = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    sd = float(np.sqrt(weights @ (values - mean) ** 2))
    return {"mean": mean, "sd": sd, "lower": lower, "median": median, "upper": upper}
