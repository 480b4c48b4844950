"""Templates, which escape every value that they are given."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pystanslab.display.text import Section, plain

if TYPE_CHECKING:
    import jinja2


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("pystanslab.display")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["plain"] = plain
    return environment


def fill(template: str, **values: object) -> str:
    return _environment().get_template(template).render(**values)


def as_html(sections: Sequence[Section]) -> str:
    return fill("sections.html", sections=sections)
