"""Pieces of a Stan program, and their rendering.

Structure goes in the source and numbers in the data, so that few programs need compiling. No name
or label of the user's ever enters the source.
"""

import functools
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib import resources
from typing import Any

import numpy as np

from pystanslab.arrays import Floats

_COMMENT_WIDTH = 96


@dataclass(frozen=True)
class Datum:
    type: str
    name: str
    value: Any
    comment: str
    is_setting: bool = False  # it differs between the hypotheses that one program stands for


@dataclass(frozen=True)
class Parameter:
    """Unconstrained, so that Stan and Python agree on what a point is."""

    name: str
    comment: str
    size: int | None = None  # None for a scalar
    size_name: str = ""

    @property
    def type(self) -> str:
        return "real" if self.size is None else f"vector[{self.size_name}]"


@dataclass(frozen=True, kw_only=True)
class PlainParameter(Parameter):
    """Of any Stan type, for a program that is exported and never run from Python."""

    declared: str

    @property
    def type(self) -> str:
        return self.declared


@dataclass(frozen=True)
class Fragments:
    """What one feature adds to each block."""

    functions: tuple[str, ...] = ()  # names of files in the package's stan folder
    data: tuple[Datum, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    transformed: tuple[str, ...] = ()
    model: tuple[str, ...] = ()
    generated: tuple[str, ...] = ()
    notation: tuple[str, ...] = ()  # lines of the model, for the opening comment
    method: tuple[str, ...] = ()  # paragraphs that follow them

    @property
    def values(self) -> dict[str, Any]:
        return {each.name: each.value for each in self.data}

    def __add__(self, other: "Fragments") -> "Fragments":
        return Fragments(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Program:
    code: str
    data: dict[str, Any]
    parameters: tuple[Parameter, ...]

    @functools.cached_property
    def positions(self) -> dict[str, slice]:
        """Where each parameter lies in a point."""
        ends = np.cumsum([parameter.size or 1 for parameter in self.parameters], dtype=int)
        return {
            parameter.name: slice(int(end) - (parameter.size or 1), int(end))
            for parameter, end in zip(self.parameters, ends, strict=True)
        }

    @property
    def dimension(self) -> int:
        return sum(parameter.size or 1 for parameter in self.parameters)

    def named(self, point: Floats) -> dict[str, Any]:
        positions = self.positions
        return {
            p.name: point[positions[p.name]] if p.size else point[positions[p.name]].item()
            for p in self.parameters
        }


@functools.cache
def stan_file(name: str) -> str:
    return (resources.files("pystanslab") / "stan" / f"{name}.stan").read_text(encoding="utf-8")


def render(fragments: Fragments, title: str) -> Program:
    return Program(source(fragments, title), fragments.values, fragments.parameters)


def source(fragments: Fragments, title: str) -> str:
    functions = map(stan_file, dict.fromkeys(fragments.functions))
    blocks = {
        "functions": "\n".join(functions),
        "data": _declarations(fragments.data),
        "parameters": _declarations(fragments.parameters),
        "transformed parameters": _statements(fragments.transformed),
        "model": _statements(fragments.model),
        "generated quantities": _statements(fragments.generated),
    }
    return _opening_comment(fragments, title) + "".join(
        f"{name} {{\n{textwrap.indent(body.strip(), '  ')}\n}}\n"
        for name, body in blocks.items()
        if body
    )


def _opening_comment(fragments: Fragments, title: str) -> str:
    paragraphs = [
        f"Written by pystanslab. {title}",
        "\n".join(f"  {line}" for line in fragments.notation),
        *(textwrap.fill(" ".join(each.split()), _COMMENT_WIDTH) for each in fragments.method),
    ]
    lines = "\n\n".join(filter(None, paragraphs)).splitlines()
    return "".join(f"// {line}".rstrip() + "\n" for line in lines)


def block(opening: str, *statements: str) -> str:
    return f"{opening}{{\n{textwrap.indent(_statements(statements), '  ')}\n}}"


def _declarations(items: Sequence[Datum | Parameter]) -> str:
    return "\n".join(f"{item.type} {item.name};  // {item.comment}" for item in items)


def _statements(pieces: Sequence[str]) -> str:
    return "\n".join(textwrap.dedent(piece).strip() for piece in pieces)
