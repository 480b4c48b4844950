"""The response, checked against its family."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats
from pystanslab.data.frame import Frame
from pystanslab.design.expressions import as_numbers, evaluate
from pystanslab.errors import DataError, FormulaError, listing
from pystanslab.families import Family
from pystanslab.formula.parse import Formula


@dataclass(frozen=True)
class Response:
    name: str
    values: Floats  # for a binomial, the successes; for a log-normal, the logs
    trials: Floats  # 1 outside the binomial: how many observations the row stands for
    success: str | None = None  # the label that counts as a success
    se: Floats | None = None  # known standard errors

    @property
    def typical_se(self) -> float:
        """Higgins and Thompson's (2002), which one very precise study cannot take to zero."""
        assert self.se is not None
        if len(self.se) == 1:
            return float(self.se[0])
        weights = np.sort(self.se.min() / self.se) ** 2
        pairs = 2 * weights[1:] @ weights.cumsum()[:-1]  # (Σw)² - Σw², without the cancellation
        return float(self.se.min() * np.sqrt((len(weights) - 1) * weights.sum() / pairs))


def build_response(formula: Formula, frame: Frame, family: Family) -> Response:
    texts = [expression.text for expression in formula.response]
    columns = [evaluate(expression, frame, formula.variables) for expression in formula.response]
    if len(columns) == 2:
        if not family.has_trials:
            raise FormulaError("A cbind(successes, failures) response needs family='binomial'.")
        successes, failures = (_counts(*pair, frame) for pair in zip(columns, texts, strict=True))
        if not (successes + failures).any():
            raise DataError("Every row has zero trials.")
        return Response(f"cbind({', '.join(texts)})", successes, successes + failures)
    if family.has_trials:
        return _binary(columns[0], texts[0], frame)
    convert = _counts if family.support == "counts" else as_numbers
    values = convert(columns[0], texts[0], frame)
    if family.support in ("positive", "unit"):
        _require_inside(
            values, f"A {family.name} response", texts[0], frame, family.support == "unit"
        )
    values = family.to_modelled(values)
    return Response(texts[0], values, np.ones(len(values)), se=_standard_errors(formula, frame))


def _standard_errors(formula: Formula, frame: Frame) -> Floats | None:
    if formula.se is None:
        return None
    se = as_numbers(evaluate(formula.se, frame, formula.variables), formula.se.text, frame)
    _require_inside(se, "A standard error", formula.se.text, frame, below_one=False)
    return se


def _require_inside(values: Floats, kind: str, text: str, frame: Frame, below_one: bool) -> None:
    if (outside := (values <= 0) | ((values >= 1) & below_one)).any():
        raise DataError(
            f"{kind} must be {'strictly between 0 and 1' if below_one else 'positive'}, but "
            f"{text!r} is not in {frame.name_rows(outside)}, such as {values[outside][0]:g}."
        )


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
