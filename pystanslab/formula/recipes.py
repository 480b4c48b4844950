"""Running a formula's code on the fitted rows, while noting how to repeat it on others.

No trial on some rows can show that a term ignores the rest, so this goes by how it is made. A value
that is not one for each row, such as a mean, is kept as it was. One for each row is computed afresh
if its operation is known to take each row alone. Anything else cannot be repeated.
"""

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pystanslab.formula import functions as own
from pystanslab.formula.operators import OPERATORS

# Any argument of these, and of NumPy's ufuncs, may be a column.
_ROW_BY_ROW = (
    *OPERATORS.values(),
    *(abs, pow, own.identity, own.log, own.exp10, own.round_as_r, own.ifelse),
    *(np.where, np.clip, np.round, np.around, np.fix, np.sinc, np.isclose, np.nan_to_num),
    *(np.array, np.asarray, np.float64, np.int64, np.ones_like, np.zeros_like, np.full_like),
)
_ROW_BY_ROW_METHODS = {
    *("abs", "astype", "between", "clip", "copy", "isna", "mask", "notna", "round", "to_numpy"),
    *("where", "add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow"),
    *("eq", "ne", "lt", "le", "gt", "ge"),
}
# These take the rows in one place. Their other arguments are settings, such as knots or bins.
_ROWS_AT: dict[Callable[..., Any], int] = {
    **dict.fromkeys([*own.REMEMBERING, own.hashed, np.isin, np.digitize, np.interp], 0),
    np.searchsorted: 1,
}
_METHODS_WITH_SETTINGS = {"isin", "map"}
_TAKE_LISTS_OF_COLUMNS = (np.select, np.column_stack)


@dataclass(frozen=True)
class Column:
    alias: str


@dataclass(frozen=True)
class Kept:
    value: Any


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: Mapping[int | str, "Recipe"]  # by position, then by keyword


@dataclass(frozen=True)
class Unrepeatable:
    code: str


Recipe = Column | Kept | Call | Unrepeatable
Learnt = tuple[Any, Recipe]  # a value on the fitted rows, and how it came about


def repeat(recipe: Recipe, columns: pd.DataFrame) -> Any:
    if isinstance(recipe, Column):
        return columns[recipe.alias]
    if isinstance(recipe, Kept):
        return recipe.value
    assert isinstance(recipe, Call)
    return _apply(recipe.function, {at: repeat(x, columns) for at, x in recipe.arguments.items()})


def learn(code: str, columns: pd.DataFrame) -> Learnt:
    tree = ast.parse(code, mode="eval").body
    names = dict(own.functions())
    for name in (node.id for node in ast.walk(tree) if isinstance(node, ast.Name)):
        if name in own.REFUSED:
            raise ValueError(f"{name}() is not supported. {own.REFUSED[name]}")
        if name in columns:
            names[name] = columns[name]
        elif name not in names:
            raise NameError(f"name {name!r} is not defined.")
    return _Learner(names, len(columns)).learn(tree)


def with_fixed_levels(learnt: Learnt) -> Learnt:
    """Labels that code has made are a factor, whose levels are those of the fitted rows."""
    value, recipe = learnt
    if not isinstance(value, pd.Series | pd.Categorical | np.ndarray):
        return learnt
    if hasattr(value, "__wrapped__") or value.ndim != 1 or value.dtype.kind not in "OU":
        return learnt
    memory: own.Memory = {}
    if not isinstance(recipe, Unrepeatable):
        recipe = Call(own.as_levels, {0: recipe, "memory": Kept(memory)})
    return own.as_levels(value, memory=memory), recipe


def _apply(function: Callable[..., Any], values: Mapping[int | str, Any]) -> Any:
    keywords = {at: value for at, value in values.items() if isinstance(at, str)}
    return function(*(value for at, value in values.items() if isinstance(at, int)), **keywords)


@dataclass(frozen=True)
class _Method:
    name: str

    def __call__(self, owner: Any, /, *arguments: Any, **options: Any) -> Any:
        return getattr(owner, self.name)(*arguments, **options)


def _listed(*items: Any) -> list[Any]:
    return list(items)


@dataclass(frozen=True)
class _Learner:
    names: dict[str, Any]
    rows: int

    def learn(self, node: ast.expr) -> Learnt:
        match node:
            case ast.Name(name) if name not in own.functions():
                return self.names[name], Column(name)
            case ast.UnaryOp(op, operand) if type(op) in OPERATORS:
                return self._call(node, OPERATORS[type(op)], [operand], [])
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if (
                type(op) in OPERATORS
            ):
                return self._call(node, OPERATORS[type(op)], [left, right], [])
            case ast.Call(ast.Attribute(owner, name), args, keywords) if self._uses_data(owner):
                return self._call(node, _Method(name), [owner, *args], keywords)
            case ast.Call(function, args, keywords) if not self._uses_data(function):
                return self._call(node, self._run(function), args, keywords)
        value = self._run(node)
        return value, Unrepeatable(ast.unparse(node)) if self._is_by_row(value) else Kept(value)

    def _run(self, node: ast.expr) -> Any:
        return eval(compile(ast.Expression(node), "<formula>", "eval"), self.names)

    def _uses_data(self, node: ast.expr) -> bool:
        names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
        return any(name not in own.functions() for name in names)

    def _is_by_row(self, value: Any) -> bool:
        if isinstance(value, dict):  # a spline's columns
            return any(map(self._is_by_row, value.values()))
        shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
        return isinstance(shape, tuple) and shape[:1] == (self.rows,)

    def _call(
        self,
        node: ast.expr,
        function: Callable[..., Any],
        args: list[ast.expr],
        keywords: list[ast.keyword],
    ) -> Learnt:
        if isinstance(function, np.ufunc) and len(args) > function.nin:  # NumPy would write to it
            raise TypeError(f"{function.__name__}() was given too many arguments.")
        nodes: dict[int | str, ast.expr] = dict(enumerate(args))
        nodes |= {str(keyword.arg): keyword.value for keyword in keywords}
        read = self._list if function in _TAKE_LISTS_OF_COLUMNS else self.learn
        parts = {at: read(each) for at, each in nodes.items()}
        if function in own.REMEMBERING:
            memory: own.Memory = {}
            parts["memory"] = memory, Kept(memory)
        value = _apply(function, {at: part[0] for at, part in parts.items()})
        if not self._is_by_row(value):
            return value, Kept(value)
        return value, _recipe(node, function, parts)

    def _list(self, node: ast.expr) -> Learnt:
        if not isinstance(node, ast.List | ast.Tuple):
            return self.learn(node)
        parts: dict[int | str, Learnt] = dict(enumerate(map(self.learn, node.elts)))
        return [part[0] for part in parts.values()], _recipe(node, _listed, parts)


def _recipe(
    node: ast.expr, function: Callable[..., Any], parts: Mapping[int | str, Learnt]
) -> Recipe:
    """For a call that gave a value for each row."""
    method = function.name if isinstance(function, _Method) else None
    by_row: list[int | str]
    if function in _ROWS_AT or method in _METHODS_WITH_SETTINGS:
        place = _ROWS_AT.get(function, 0)
        by_row = [place if place in parts else "x"]
    elif (
        function in (*_ROW_BY_ROW, *_TAKE_LISTS_OF_COLUMNS, _listed)
        or method in _ROW_BY_ROW_METHODS
        or (isinstance(function, np.ufunc) and function.signature is None)
    ):
        by_row = list(parts)
    else:
        return Unrepeatable(ast.unparse(node))
    recipes = {at: recipe if at in by_row else Kept(value) for at, (value, recipe) in parts.items()}
    for at in by_row:
        recipe = recipes.get(at)
        if isinstance(recipe, Unrepeatable):
            return recipe
        # Several kept values would be matched to the rows by position.
        if recipe is None or (isinstance(recipe, Kept) and np.size(recipe.value) != 1):
            return Unrepeatable(ast.unparse(node))
    return Call(function, recipes)
