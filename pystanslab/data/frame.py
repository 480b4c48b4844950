"""The user's table, cut down to the rows and columns that the model uses."""

import functools
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd

from pystanslab.arrays import Bools
from pystanslab.data.columns import clean, is_boolean, is_missing, numbers_but_for_spaces
from pystanslab.errors import DataError, listing
from pystanslab.formula.variables import Variable
from pystanslab.runtime.resources import refusing_when_memory_ends
from pystanslab.runtime.signals import heeding_signals
from pystanslab.runtime.threads import WARNING_FILTERS

if TYPE_CHECKING:
    import narwhals

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Frame:
    values: pd.DataFrame  # clean columns, named by alias
    rows: pd.Index  # the user's labels for the rows kept
    dropped: int  # rows left out for missing values
    booleans: frozenset[str]  # the aliases of True/False columns, now held as 1 and 0

    def name_rows(self, chosen: Bools) -> str:
        return name_rows(self.rows, chosen)


def reads_data(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Marks work in pandas, whose errors we report as faults in the data or the formula."""

    @functools.wraps(function)
    def guarded(*args: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        with heeding_signals(), refusing_when_memory_ends(), WARNING_FILTERS:
            return function(*args, **options)

    return guarded


def name_rows(rows: pd.Index, chosen: Bools) -> str:
    count = int(chosen.sum())
    return f"{count} row{'s' * (count != 1)} (index {listing(rows[chosen].tolist(), limit=5)})"


@reads_data
def as_table(data: object) -> pd.DataFrame:
    """A pandas frame from a pandas or polars frame, a mapping of columns or a list of records."""
    if not isinstance(data, pd.DataFrame | Mapping | list):
        import narwhals  # slow to import

        other = narwhals.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(other, narwhals.DataFrame):
            raise DataError(
                f"data must be a data frame or a dict of columns, not {type(data).__name__}. "
                "Read a file with pandas.read_csv first, and collect() a lazy frame."
            )
        data = {name: _from_other(other[name]) for name in other.columns}
    elif isinstance(data, Mapping) and data and all(map(np.isscalar, data.values())):
        data = [data]
    try:
        table = pd.DataFrame(data)
    except ValueError as error:
        raise DataError(f"The columns do not make a table: {error}.") from None
    return table.set_axis([str(name) for name in table.columns], axis="columns")


def _from_other(column: "narwhals.Series[Any]") -> Any:
    import narwhals

    if isinstance(column.dtype, narwhals.Enum):
        return pd.Categorical(column.to_list(), column.dtype.categories)
    if column.dtype == narwhals.Categorical:
        return pd.Categorical(column.to_list())
    # As Python objects, whole numbers stay exact beside a null.
    return (
        column.to_numpy() if column.dtype.is_float() else pd.Series(column.to_list(), dtype=object)
    )


@reads_data
def select(
    table: pd.DataFrame,
    aliases: Mapping[Variable, str],
    *,
    drop_missing: bool,
    labelled: Collection[str] = (),
) -> Frame:
    """`labelled` holds further aliases that are known to be labels, whatever they look like."""
    names = list(dict.fromkeys(variable.column for variable in aliases))
    if repeated := [name for name in names if (table.columns == name).sum() > 1]:
        raise DataError(f"The data have more than one column named {listing(repeated)}.")
    missing = {name: is_missing(table[name]) for name in names}
    empty = _empty_rows(table, list(missing.values()))
    incomplete = np.zeros(len(table), dtype=bool)
    for mask in missing.values():
        incomplete |= mask & ~empty
    if incomplete.any() and not drop_missing:
        causes = [
            f"{name!r} in {name_rows(table.index, mask & ~empty)}"
            for name, mask in missing.items()
            if (mask & ~empty).any()
        ]
        raise DataError(
            f"Values are missing: {'; '.join(causes)}. Fill them in, or leave those rows out "
            "(Model does so with missing='drop')."
        )
    kept = table.loc[~(empty | incomplete), names].copy(deep=False)
    if len(kept) == 0:
        raise DataError("The data have no complete rows.")
    for variable, alias in aliases.items():
        if not (variable.as_labels or alias in labelled) and missing[variable.column].any():
            name = variable.column
            kept[name] = numbers_but_for_spaces(kept[name], table[name])
    columns = {
        alias: clean(kept[variable.column], as_labels=variable.as_labels or alias in labelled)
        for variable, alias in aliases.items()
    }
    booleans = frozenset(
        alias for v, alias in aliases.items() if not v.as_labels and is_boolean(kept[v.column])
    )
    values = pd.DataFrame(columns, index=range(len(kept)))
    return Frame(values, kept.index, int(incomplete.sum()), booleans)


def _empty_rows(table: pd.DataFrame, missing_in_used: list[Bools]) -> Bools:
    empty = np.full(len(table), bool(missing_in_used))
    for mask in missing_in_used:
        empty &= mask
    for position in range(table.shape[1]):
        if not empty.any():
            break
        empty[empty] = is_missing(table.iloc[empty, position])
    return empty
