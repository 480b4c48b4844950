"""The parts that printed results share."""

from collections.abc import Sequence
from dataclasses import dataclass

from pystanslab.design.build import Design
from pystanslab.design.components import by_grouping


def plain(text: str) -> str:
    """A newline or a terminal code in a name or label stays visible text."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def columns(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


@dataclass(frozen=True)
class Table:
    rows: Sequence[Sequence[str]]
    has_header: bool = True


Section = list[Table | str]  # shown without gaps


def as_text(sections: Sequence[Section]) -> str:
    def lines(part: Table | str) -> list[str]:
        return columns(part.rows) if isinstance(part, Table) else [plain(part)]

    return "\n\n".join("\n".join(x for part in each for x in lines(part)) for each in sections)


def hypothesis_label(present: Sequence[str]) -> str:
    return ", ".join(present) or "none"


def model_lines(design: Design) -> list[str]:
    return columns(model_table(design).rows)


def model_table(design: Design) -> Table:
    data = f"{len(design.frame.rows):,} rows"
    if design.frame.dropped:
        data += f" ({design.frame.dropped:,} more dropped for missing values)"
    for grouping in by_grouping(design.components):
        data += f", {grouping.size:,} groups of {grouping.name}"
        data += " with a known covariance" * (grouping.relatedness is not None)
    family = f"{design.family.name}, {design.link.name} link"
    if design.formula.se:
        family += f"; known standard errors in {design.formula.se.text}"
    if design.response.success:
        family += f"; success is {design.response.name} = {design.response.success}"
    return Table([("Model", design.formula.text), ("Family", family), ("Data", data)], False)


class Text(str):
    """A string that a prompt or a notebook shows as it would print."""

    def __repr__(self) -> str:
        return str(self)
