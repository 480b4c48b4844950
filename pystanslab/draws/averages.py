"""Estimates averaged over the hypotheses, or over those in which a component is present."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import special

from pystanslab.arrays import Floats
from pystanslab.design.components import correlated_pairs
from pystanslab.draws.quantities import labels_of, quantities
from pystanslab.estimators.runs import Run
from pystanslab.spec.resolve import Coefficient, Spec

AVERAGED, GIVEN_POSITIVE, GIVEN_NONZERO = "averaged", "given positive", "given nonzero"


def estimates_table(spec: Spec, runs: Sequence[Run], level: float) -> pd.DataFrame:
    """Every run's draws count by their weight, however small, so each row has enough."""
    draws, rows = [quantities(spec.design, each.values) for each in runs], {}
    logs = np.concatenate([each.log_weights.ravel() for each in runs])
    for quantity, column, name, basis, needed in _rows(spec):
        values = np.concatenate([each[quantity][:, column] for each in draws])
        chosen = np.ones(len(values), dtype=bool)
        for part in needed:
            chosen &= np.concatenate([each.values.has(spec, part) for each in runs])
        rows[quantity, name, basis] = _summary(values[chosen], logs[chosen], level)
    # Sorted by codes in the model's own order, or pandas warns at each partial lookup.
    codes, levels = zip(*(pd.factorize(pd.Index(x)) for x in zip(*rows, strict=True)), strict=True)
    index = pd.MultiIndex(levels, codes, names=["quantity", "name", "basis"])
    return pd.DataFrame(rows.values(), index).iloc[np.lexsort(codes[::-1])]


def _rows(spec: Spec) -> Iterator[tuple[str, int, str, str, Sequence[str | Coefficient]]]:
    """Each row's quantity, column, name and basis, and what it needs to be present."""
    design, pairs = spec.design, correlated_pairs(spec.design.components)
    tested = {each for indicator in spec.tested.values() for each in indicator.coefficients}
    for quantity, (_, labels) in labels_of(design).items():
        for column, name in enumerate(labels):
            if quantity == "cor":
                yield quantity, column, name, GIVEN_POSITIVE, [each.name for each in pairs[column]]
                continue
            yield quantity, column, name, AVERAGED, []
            if not quantity.startswith("beta"):
                yield quantity, column, name, GIVEN_POSITIVE, [name]
            elif (coefficient := (quantity.removeprefix("beta")[1:] or "mu", name)) in tested:
                yield quantity, column, name, GIVEN_NONZERO, [coefficient]
    for dpar in design.constant_dispersions:
        yield dpar, 0, dpar, AVERAGED, []


def _summary(values: Floats, log_weights: Floats, level: float) -> dict[str, float]:
    if not len(values):  # the indicator chains never had this component
        return {"mean": math.nan}
    weights = special.softmax(log_weights)
    mean = float(weights @ values)
    shares = [(1 - level) / 2, 0.5, (1 + level) / 2]
    lower, median, upper = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    sd = float(np.sqrt(weights @ (values - mean) ** 2))
    return {"mean": mean, "sd": sd, "lower": lower, "median": median, "upper": upper}
