"""Finding the columns and components that a prior names."""

from collections.abc import Iterable

from pystanslab.design.build import Design
from pystanslab.design.fixed import INTERCEPT, Fixed
from pystanslab.errors import PriorError, listing, suggestion
from pystanslab.priors.placement import CoefPrior


def find_dpar(design: Design, dpar: str) -> Fixed:
    if not isinstance(dpar, str) or dpar not in design.fixed:
        raise PriorError(
            f"The {design.family.name} family has no parameter {dpar!r}. "
            f"{suggestion(dpar, design.fixed)}"
        )
    return design.fixed[dpar]


def find_columns(design: Design, prior: CoefPrior) -> list[int]:
    fixed = find_dpar(design, prior.dpar)
    if prior.term is not None:
        return list(fixed.terms[_match(prior.term, fixed.terms, f"term of {prior.dpar}")])
    if prior.intercept:
        names = [name for name in fixed.names if name != INTERCEPT or prior.intercept == "include"]
    else:
        names = [_match(name, fixed.names, f"coefficient of {prior.dpar}") for name in prior.coefs]
    if not names:
        asked = f"coef='all', intercept={prior.intercept!r}" if prior.intercept else "coef=[]"
        raise PriorError(
            f"{asked} selects no coefficient of {prior.dpar}. Valid names: {listing(fixed.names)}."
        )
    return [fixed.names.index(name) for name in names]


def find_component(design: Design, name: str) -> str:
    names = [component.name for component in design.components]
    for candidate in names:
        if _spelling(name) in map(_spelling, (candidate, f"({candidate})", candidate[2:])):
            return candidate
    raise PriorError(f"There is no variance component {name!r}. {suggestion(name, names)}")


def _match(name: str, valid: Iterable[str], kind: str) -> str:
    options = list(valid)
    if name in options:
        return name
    parts = sorted(_spelling(name).split(":"))  # f:x is x:f
    alike = [option for option in options if sorted(_spelling(option).split(":")) == parts]
    if len(alike) != 1:
        raise PriorError(f"There is no {kind} named {name!r}. {suggestion(name, options)}")
    return alike[0]


def _spelling(name: str) -> str:
    """formulaic respells code, so `I(x^2)` has to find `I(x ** 2)`."""
    plain = "".join(name.split()).replace("**", "^").replace("`", "")
    plain = plain.replace('"', "'").replace("as.factor(", "factor(")
    return INTERCEPT if plain == "(Intercept)" else plain
