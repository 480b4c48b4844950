"""R's operators, where Python's would give other values."""

import ast
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pystanslab.formula.functions import undefined_where


def _arithmetic(operation: Callable[..., Any], *operands: Any) -> Any:
    """TRUE counts as 1. NumPy would add comparisons by 'or', and pandas negate one by 'not'."""
    return operation(*(1 * x if np.asarray(x).dtype == bool else x for x in operands))


def _compare(operation: Callable[..., Any], left: Any, right: Any) -> Any:
    return undefined_where(pd.isna(left) | pd.isna(right), operation(left, right))


def _logic(decisive: bool, left: Any, right: Any) -> Any:
    """'Or' if a true operand decides it, 'and' if a false one does, even beside an unknown one."""
    sides = [np.asarray(each, dtype=float) for each in (left, right)]
    first, second = (~np.isnan(each) & ((each != 0) == decisive) for each in sides)
    unknown = (np.isnan(sides[0]) | np.isnan(sides[1])) & ~(first | second)
    result = undefined_where(unknown, (first | second) == decisive)
    return pd.Series(result) if np.ndim(result) == 1 else result


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: partial(_arithmetic, operator.add),
    ast.Sub: partial(_arithmetic, operator.sub),
    ast.Mult: partial(_arithmetic, operator.mul),
    ast.Div: partial(_arithmetic, operator.truediv),
    ast.Mod: partial(_arithmetic, operator.mod),
    ast.Pow: partial(_arithmetic, operator.pow),
    ast.USub: partial(_arithmetic, operator.neg),
    ast.UAdd: partial(_arithmetic, operator.pos),
    ast.Eq: partial(_compare, operator.eq),
    ast.NotEq: partial(_compare, operator.ne),
    ast.Lt: partial(_compare, operator.lt),
    ast.LtE: partial(_compare, operator.le),
    ast.Gt: partial(_compare, operator.gt),
    ast.GtE: partial(_compare, operator.ge),
    ast.BitAnd: partial(_logic, False),
    ast.BitOr: partial(_logic, True),
}
