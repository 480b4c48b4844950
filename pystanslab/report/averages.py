"""Estimates averaged over the hypotheses, or over those in which a component is present."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.design.build import Design
from pystanslab.design.components import correlated_pairs
from pystanslab.inference.findings import Findings
from pystanslab.progress import Progress
from pystanslab.report.quantities import labels_of, quantities

AVERAGED, GIVEN_POSITIVE = "averaged", "given positive"
_DRAWS_IN_ALL, _LEAST_DRAWS = 32_000, 1000


def estimates_table(findings: Findings, level: float, progress: Progress) -> pd.DataFrame:
    """Every run's draws count by their weight, however small, so each row has enough."""
    runs, draws, presences, log_weights = findings.weighted(), [], [], []
    for source, logs in runs:
        stride = math.ceil(logs.size / max(_DRAWS_IN_ALL // len(runs), _LEAST_DRAWS))
        points = np.concatenate(source.points)[::stride]
        draws.append(quantities(source.target, points, progress))
        presences.append(source.target.presence(points))
        log_weights.append(logs.ravel()[::stride] + math.log(logs.size / len(points)))
    presence, logs, rows = np.concatenate(presences), np.concatenate(log_weights), {}
    for quantity, column, name, basis, needed in _rows(findings.spec.design):
        values = np.concatenate([each[quantity][:, column] for each in draws])
        chosen = presence[:, needed].all(axis=1)
        rows[quantity, name, basis] = _summary(values[chosen], logs[chosen], level)
    table = pd.DataFrame(
        rows.values(), pd.MultiIndex.from_tuples(rows, names=["quantity", "name", "basis"])
    )
    return table.sort_index(level="quantity", sort_remaining=False)


def _rows(design: Design) -> Iterator[tuple[str, int, str, str, list[int]]]:
    """Each row's quantity, column, name and basis, and the components that it needs present."""
    pairs = correlated_pairs(design.components)
    for quantity, (dimension, labels) in labels_of(design).items():
        for column, name in enumerate(labels):
            if quantity == "cor":
                yield (
                    quantity,
                    column,
                    name,
                    GIVEN_POSITIVE,
                    list(map(design.components.index, pairs[column])),
                )
                continue
            yield quantity, column, name, AVERAGED, []
            if dimension == "component":
                yield quantity, column, name, GIVEN_POSITIVE, [column]
    if design.has_constant_sigma:
        yield "sigma", 0, "sigma", AVERAGED, []


def _summary(values: Floats, log_weights: Floats, level: float) -> dict[str, float]:
    if not len(values):  # the indicator chains never had this component
        return {"mean": math.nan}
    weights = special.softmax(log_weights)
    mean = float(weights @ values)
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    lower, median, upper = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    sd = float(np.sqrt(weights @ (values - mean) ** 2))
    return {"mean": mean, "sd": sd, "lower": lower, "median": median, "upper": upper}
