"""Telling a malformed file from a sound one, and from an interruption."""

import dataclasses
import functools
import inspect
import signal
import traceback
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from pystanslab.errors import FileError

Arrays = dict[str, np.ndarray]

# What HDF5, JSON and our own constructors raise when they are given the wrong thing.
_SYMPTOMS = (
    ArithmeticError, AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError,
)  # fmt: skip
_hints: Callable[..., dict[str, Any]] = functools.cache(typing.get_type_hints)


def is_interruption(error: Exception) -> bool:
    """Whether a signal handler raised it, whatever its class."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    functions = (each.func if isinstance(each, functools.partial) else each for each in handlers)
    codes = {
        getattr(each if inspect.isroutine(each) else type(each).__call__, "__code__", None)
        for each in functions
    }
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    is_alarm = isinstance(error, TimeoutError | InterruptedError) and error.errno is None
    return is_alarm or any(frame.f_code in codes for frame in frames)


@contextmanager
def as_damage(message: str) -> Iterator[None]:
    try:
        yield
    except _SYMPTOMS as error:
        if isinstance(error, FileError) or is_interruption(error):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise FileError(f"{message}: {cause}.") from error


def require(condition: object, place: str) -> None:
    if not condition:
        raise ValueError(f"{place} is malformed")


def require_type(value: Any, kind: Any, place: str) -> None:
    """At every depth, by the annotations of a TypedDict, a dataclass or a container."""
    origin, parts = typing.get_origin(kind) or kind, typing.get_args(kind)
    if kind is Any:
        return
    if origin is typing.Annotated:  # with a test of the value
        require_type(value, parts[0], place)
        require(parts[1](value), place)
    elif origin in (typing.Union, types.UnionType):
        require(any(_has_type(value, each) for each in parts), place)
    elif origin is typing.Literal:
        require(value in parts, place)
    elif typing.is_typeddict(kind):
        require(isinstance(value, dict), place)
        for key, own in _hints(kind, include_extras=True).items():
            require(key in value, f"{place}.{key}")
            require_type(value[key], own, f"{place}.{key}")
    elif kind in (int, float):  # JSON does not tell 1.0 from 1, and to Python True is a number
        require(isinstance(value, int | kind) and not isinstance(value, bool), place)
        require(kind is int or isinstance(value, float) or abs(value) < 2**63, place)
    elif origin is np.ndarray:
        require(isinstance(value, origin) and value.dtype.kind in "if", place)
        require(np.isfinite(value).all(), place)
    else:
        require(isinstance(value, origin), place)
        if dataclasses.is_dataclass(value):
            require_fields(value, place)
        elif parts:
            _require_items(value, parts, place)


def require_fields(record: Any, place: str, *, but: str = "") -> None:
    kinds = _hints(type(record))
    for name in (field.name for field in dataclasses.fields(record) if field.name != but):
        require_type(getattr(record, name), kinds[name], f"{place}.{name}")


def take(arrays: Arrays, name: str, shape: tuple[int, ...], kinds: str = "f") -> np.ndarray:
    """An array of this shape, of one of NumPy's `kinds`, and with no NaN."""
    values, place = arrays[name], f"the array {name!r}"
    require(values.shape == shape and values.dtype.kind in kinds, place)
    require(not np.isnan(values).any(), place)
    return values


def _require_items(items: Any, kinds: tuple[Any, ...], place: str) -> None:
    if isinstance(items, Mapping):
        for key, item in items.items():
            require_type(key, kinds[0], place)
            require_type(item, kinds[1], f"{place}.{key}")
        return
    if len(kinds) == 1 or kinds[-1] is Ellipsis:
        kinds = kinds[:1] * len(items)
    require(len(items) == len(kinds), place)
    for item, kind in zip(items, kinds, strict=True):
        require_type(item, kind, place)


def _has_type(value: Any, kind: Any) -> bool:
    try:
        require_type(value, kind, "")
    except ValueError as error:
        if is_interruption(error):
            raise
        return False
    return True
