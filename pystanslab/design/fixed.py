"""The design matrix and offset of one distributional parameter, or of one random term."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pystanslab.arrays import Floats, qr_factor, residuals
from pystanslab.data.frame import Frame, reads_data
from pystanslab.design.expressions import as_column, as_numbers, evaluating, require_finite
from pystanslab.errors import DataError, UnsupportedError, listing
from pystanslab.formula.parse import LinearFormula
from pystanslab.formula.recipes import Recipe, Unrepeatable, learn, repeat, with_fixed_levels
from pystanslab.formula.variables import Variables

if TYPE_CHECKING:
    import formulaic

MAX_COEFFICIENTS = 500
INTERCEPT = "Intercept"
_RANK_TOLERANCE = 1e-10


@dataclass(frozen=True)
class Encoding:
    """Builds the same columns from new data."""

    layout: "formulaic.ModelSpec"
    recipes: dict[str, Recipe]  # by the code of each computed factor and offset


@dataclass(frozen=True)
class Fixed:
    matrix: Floats
    offset: Floats
    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]  # the columns of each term
    encoding: Encoding | None  # never saved

    @property
    def is_constant(self) -> bool:
        return self.names == (INTERCEPT,) and not self.offset.any()

    @property
    def products(self) -> dict[frozenset[str], tuple[int, ...]]:
        """The columns of each term, by the code of the factors that it multiplies."""
        terms = self.encoding.layout.term_indices if self.encoding else {}
        return {
            frozenset(factor.expr for factor in term.factors) - {"1"}: tuple(columns)
            for term, columns in terms.items()
        }


def build_fixed(part: LinearFormula, frame: Frame, variables: Variables, trials: Floats) -> Fixed:
    fixed = build_columns(part, frame, variables, MAX_COEFFICIENTS)
    _require_full_rank(fixed.matrix[trials > 0], fixed.names)
    return fixed


@reads_data
def build_columns(part: LinearFormula, frame: Frame, variables: Variables, limit: int) -> Fixed:
    import formulaic  # slow to import

    with evaluating(part.text, variables):
        terms = formulaic.Formula(part.fixed)
    learnt = {}
    factors = [factor for term in terms for factor in term.factors]
    for factor in (each for each in factors if each.eval_method.value == "python"):
        if factor.expr not in learnt:
            with evaluating(variables.restore(factor.expr), variables):
                learnt[factor.expr] = with_fixed_levels(learn(factor.expr, frame.values))
        factor.eval_method = "lookup"  # formulaic gets the values, and runs no code
    for offset in part.offsets:
        with evaluating(offset.text, variables):
            learnt[_offset_key(offset.code)] = learn(offset.code, frame.values)
    values = {code: value for code, (value, _) in learnt.items()}
    _require_modest_size(terms, dict(frame.values.items()) | values, part.text, limit)
    recipes = {code: recipe for code, (_, recipe) in learnt.items()}
    fixed = _assemble(terms, recipes, values, part, frame, variables)
    if empty := [term for term, columns in fixed.terms.items() if not columns]:
        raise DataError(f"{listing(empty)} has only one level, so it cannot be a predictor.")
    if repeated := {name for name in fixed.names if fixed.names.count(name) > 1}:
        raise DataError(f"Two coefficients would be named {listing(repeated)}. Rename the column.")
    _require_plain_booleans(terms, fixed, frame, variables)
    return fixed


@reads_data
def rebuild_columns(
    fitted: Fixed, part: LinearFormula, frame: Frame, variables: Variables
) -> Fixed:
    """The same columns for other rows."""
    assert fitted.encoding is not None
    recipes, values = fitted.encoding.recipes, {}
    for code, recipe in recipes.items():
        if isinstance(recipe, Unrepeatable):
            raise UnsupportedError(
                f"Cannot predict for new rows: in {part.text!r}, a row's value of "
                f"{variables.restore(recipe.code)!r} may depend on the whole column, as a rank "
                "does. Compute it as a column of the data."
            )
        with evaluating(variables.restore(code), variables):
            values[code] = repeat(recipe, frame.values)
    return _assemble(fitted.encoding.layout, recipes, values, part, frame, variables)


def _offset_key(code: str) -> str:
    return f"offset({code})"


def _assemble(
    terms: "formulaic.Formula | formulaic.ModelSpec",
    recipes: dict[str, Recipe],
    values: Mapping[str, Any],
    part: LinearFormula,
    frame: Frame,
    variables: Variables,
) -> Fixed:
    import formulaic

    with evaluating(part.text, variables):
        built = formulaic.model_matrix(
            terms, frame.values, context=values, na_action="ignore", output="numpy"
        )
        matrix = np.ascontiguousarray(built, dtype=float).reshape(len(frame.rows), built.shape[1])
    layout = built.model_spec
    names = tuple(variables.restore(name) for name in layout.column_names)
    for name, column in zip(names, matrix.T, strict=True):
        require_finite(column, name, frame)
    offset = np.zeros(len(matrix))
    for term in part.offsets:
        with evaluating(term.text, variables):
            own = as_column(values[_offset_key(term.code)], frame)
        offset += as_numbers(own, f"offset({term.text})", frame)
    columns = {
        INTERCEPT if term == "1" else variables.restore(str(term)): tuple(indices)
        for term, indices in layout.term_indices.items()
    }
    return Fixed(matrix, offset, names, columns, Encoding(layout, recipes))


def _require_modest_size(
    terms: "formulaic.Formula", values: Mapping[str, Any], text: str, limit: int
) -> None:
    """Refuse before the matrix is allocated, from a lower bound on its width."""
    widths = {
        code: max(len(value.dtype.categories) - 1, 1)
        for code, value in values.items()
        if isinstance(getattr(value, "dtype", None), pd.CategoricalDtype)
    }
    size = sum(math.prod(widths.get(factor.expr, 1) for factor in term.factors) for term in terms)
    if size > limit:
        raise DataError(
            f"{text!r} needs {size:,} coefficients or more, past the limit of {limit}. "
            "Is a column of ids, or of numbers held as text, among the predictors?"
        )


def _require_plain_booleans(
    terms: "formulaic.Formula", fixed: Fixed, frame: Frame, variables: Variables
) -> None:
    """R codes True/False as a factor and pandas as a number. They agree if the margin is there."""
    present = {frozenset(factor.expr for factor in term.factors) - {"1"} for term in terms}
    for term in present:
        for alias in term & frame.booleans:
            margin = term - {alias}
            if margin in present:
                continue
            if not margin and np.allclose(residuals(fixed.matrix, np.ones(len(fixed.matrix))), 0):
                continue
            name = variables.restore(alias)
            raise DataError(
                f"{name!r} holds True and False, and in this formula it matters whether that is a "
                f"factor or a number. Write factor({name}) for a coefficient at each value, as in "
                f"R, or I({name}) for one coefficient."
            )


def _require_full_rank(matrix: Floats, names: tuple[str, ...]) -> None:
    rows, size = matrix.shape
    if size > rows:
        raise DataError(f"There are {size} coefficients but only {rows} rows: {listing(names)}.")
    largest = np.abs(matrix).max(axis=0)
    if not largest.all():
        empty = [name for name, value in zip(names, largest, strict=True) if value == 0]
        raise DataError(
            f"The design matrix is rank-deficient: {listing(empty)} is zero in every row, as for "
            f"a combination of levels that never occurs. Its columns: {listing(names, limit=30)}."
        )
    triangle = qr_factor(matrix / largest)
    triangle /= np.linalg.norm(triangle, axis=0)
    for column in np.flatnonzero(np.abs(np.diag(triangle)) < _RANK_TOLERANCE)[:1]:
        weights = np.linalg.solve(triangle[:column, :column], triangle[:column, column])
        others = [names[index] for index in np.flatnonzero(np.abs(weights) > 1e-7)]
        raise DataError(
            f"The design matrix is rank-deficient: {names[column]!r} is a linear combination of "
            f"{listing(others)}. Remove one of them. Its columns: {listing(names, limit=30)}."
        )
