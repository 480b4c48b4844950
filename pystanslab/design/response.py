"""The response, checked against its family."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.design.expressions import as_numbers, evaluate
from pystanslab.design.frame import Frame
from pystanslab.errors import DataError, FormulaError, listing
from pystanslab.families import Family
from pystanslab.formula.parse import Formula


@dataclass(frozen=True)
class Response:
    name: str
    values: Floats  # for a binomial, the successes
    trials: Floats  # 1 outside the binomial: how many observations the row stands for
    success: str | None = None  # the label that counts as a success


def build_response(formula: Formula, frame: Frame, family: Family) -> Response:
    texts = [expression.text for expression in formula.response]
    columns = [evaluate(expression, frame, formula.variables) for expression in formula.response]
    if len(columns) == 2:
        if family.name != "binomial":
            raise FormulaError("A cbind(successes, failures) response needs family='binomial'.")
        successes, failures = (_counts(*pair, frame) for pair in zip(columns, texts, strict=True))
        if not (successes + failures).any():
            raise DataError("Every row has zero trials.")
        return Response(f"cbind({', '.join(texts)})", successes, successes + failures)
    if family.name == "binomial":
        return _binary(columns[0], texts[0], frame)
    convert = _counts if family.name == "poisson" else as_numbers
    return Response(texts[0], convert(columns[0], texts[0], frame), np.ones(len(frame.rows)))


def _counts(column: pd.Series, text: str, frame: Frame) -> Floats:
    values = as_numbers(column, text, frame)
    counts = np.round(values)  # a count may be computed, as proportion * trials
    for fault, rows in (("negative", counts < 0), ("fractional", abs(values - counts) > 1e-7)):
        if rows.any():
            raise DataError(
                f"{text!r} must be counts, but is {fault} in {frame.name_rows(rows)}, "
                f"such as {values[rows][0]:g}."
            )
    return counts


def _binary(column: pd.Series, text: str, frame: Frame) -> Response:
    trials = np.ones(len(column))
    if isinstance(column.dtype, pd.CategoricalDtype):
        labels = column.cat.categories.tolist()
        if len(labels) != 2:
            raise DataError(
                f"A binomial response needs exactly two labels, but {text!r} has "
                f"{len(labels)}: {listing(labels)}."
            )
        return Response(text, column.cat.codes.to_numpy(dtype=float), trials, str(labels[1]))
    values = as_numbers(column, text, frame)
    if (other := (values != 0) & (values != 1)).any():
        kind = "proportions" if ((values >= 0) & (values <= 1)).all() else "counts"
        raise DataError(
            f"A binomial response is 0 or 1, but {text!r} has other values in "
            f"{frame.name_rows(other)}, such as {values[other][0]:g}. If these are {kind}, the "
            "number of trials is needed too: write cbind(successes, failures). If they are two "
            f"codes, write factor({text})."
        )
    return Response(text, values, trials, "1 (True)")
