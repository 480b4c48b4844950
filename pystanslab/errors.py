"""The package's errors and warnings, and the argument checks that raise them."""

import difflib
import inspect
import math
import numbers
import sys
import warnings
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np


class PystanslabError(Exception):
    """The base of pystanslab's errors. Catch it to catch them all.

    Example:
        >>> import pystanslab as psl
        >>> try:
        ...     psl.HalfNormal(-1)
        ... except psl.PystanslabError as error:
        ...     print(error)
        HalfNormal: scale must be a positive, finite number, not -1.
    """


class FormulaError(PystanslabError, ValueError):
    """A formula cannot be read, or names a column that the data lack."""


class DataError(PystanslabError, ValueError):
    """The data are ambiguous or do not suit the model, as with missing values or a single group."""


class PriorError(PystanslabError, ValueError):
    """A prior is invalid or misplaced, or the name of a component or coefficient is unknown."""


class OptionError(PystanslabError, ValueError):
    """An argument has a value that it cannot take, such as an unknown `method`."""


class UnsupportedError(PystanslabError):
    """The request is well formed, but is not supported, or is past a limit of size or memory."""


class FileError(PystanslabError, OSError):
    """A file cannot be written, or is not a whole saved result that this version can read."""


class EngineError(PystanslabError, RuntimeError):
    """Stan is missing, or failed."""


class FitError(PystanslabError, RuntimeError):
    """The model has no finite optimum, or none could be verified."""


class PystanslabWarning(UserWarning):
    """The category of pystanslab's warnings, such as that a result is not reliable.

    To make them errors, call `warnings.simplefilter("error", PystanslabWarning)`.
    """


def warn(message: str) -> None:
    """Warn from the user's line, however deep in the package the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("pystanslab."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PystanslabWarning, stacklevel=level)


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Quote the items, cutting a long list short."""
    shown = [repr(item) for item in items]
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more or "none"


def suggestion(name: object, valid: Iterable[str]) -> str:
    """Point to the nearest valid name, and list them."""
    names = list(valid)
    folded = {option.casefold(): option for option in names}
    nearest = difflib.get_close_matches(str(name).casefold(), folded, n=1, cutoff=0.5)
    guess = f"Did you mean {folded[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Valid names: {listing(names, limit=30)}."


def require_choice(argument: str, value: object, valid: Collection[str]) -> None:
    if not isinstance(value, str) or value not in valid:
        raise OptionError(f"Unknown {argument} {value!r}. {suggestion(value, valid)}")


def require_integer(argument: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise OptionError(f"{argument} must be a whole number of at least {least}, not {value!r}.")


def require_switch(argument: str, value: object) -> None:
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (True, False):
        raise OptionError(f"{argument} must be True or False, not {value!r}.")


def require_level(level: float) -> None:
    if not (is_finite_number(level) and 0 < level < 1):
        raise OptionError(f"level must lie between 0 and 1, such as 0.95, not {level!r}.")


def positive_numbers(argument: str, given: object, below: float = math.inf) -> list[float]:
    values = one_or_many(given)
    if not values or not all(is_finite_number(each) and 0 < each < below for each in values):
        limit = f" below {below:g}" if below < math.inf else ""
        raise OptionError(f"{argument} must be one or more positive numbers{limit}, not {given!r}.")
    return [float(each) for each in values]


def one_or_many(given: object) -> list[Any]:
    """An argument that may be a single item or a collection of them."""
    given = given.tolist() if isinstance(given, np.ndarray) else given
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def is_finite_number(value: object) -> bool:
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        return False
    return abs(value) <= sys.float_info.max if isinstance(value, int) else math.isfinite(value)
