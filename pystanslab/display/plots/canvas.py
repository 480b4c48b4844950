"""What every figure shares."""

import functools
import io
import textwrap
from typing import TYPE_CHECKING, Any

from pystanslab.display.text import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PRIOR, POSTERIOR, ALARM = "#9aa0a6", "#1b6ca8", "#c0392b"
MOST_PANELS = 24


def label(text: str, width: int = 44) -> str:
    """A user's text, which matplotlib would read as mathematics between dollar signs."""
    lines = textwrap.wrap(plain(text), width, max_lines=3, placeholder="…")
    return "\n".join(lines).replace("$", r"\$")


def as_png(figure: "Figure") -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return buffer.getvalue()


def for_notebooks(figure: "Figure") -> "Figure":
    """pyplot does not know the figure, so a notebook may not know how to show it."""
    figure._repr_png_ = functools.partial(as_png, figure)  # type: ignore[attr-defined]
    return figure


def panels(
    rows: int, columns: int, size: tuple[float, float], **options: Any
) -> tuple["Figure", Any]:
    """`size` is that of one panel, in inches."""
    from matplotlib.figure import Figure

    figure = Figure((size[0] * columns + 0.4, size[1] * rows + 0.5), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for each in axes.flat:
        each.spines[["top", "right"]].set_visible(False)
    return for_notebooks(figure), axes
