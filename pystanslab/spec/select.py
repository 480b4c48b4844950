"""Finding the columns and components that a prior names."""

from collections.abc import Iterable

from pystanslab.design.build import Design
from pystanslab.design.components import correlated_blocks
from pystanslab.design.fixed import INTERCEPT, Fixed
from pystanslab.errors import PriorError, listing, suggestion
from pystanslab.priors.placement import CoefPrior


def find_dpar(design: Design, dpar: str) -> Fixed:
    if not isinstance(dpar, str) or dpar not in design.fixed:
        raise PriorError(
            f"The {design.family.name} family{' with se=' * (design.response.se is not None)} "
            f"has no parameter {dpar!r}. "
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


def find_components(design: Design, name: str) -> tuple[str, tuple[str, ...]]:
    """The proper spelling of a component or of a factor's slopes, and the components meant."""
    options: dict[str, tuple[str, ...]] = {each.name: (each.name,) for each in design.components}
    for term in dict.fromkeys(each.term for each in design.components):
        options.setdefault(term, tuple(c.name for c in design.components if c.term == term))
    found = find_component_name(name, options, "variance component")
    return found, options[found]


def find_component_name(name: str, valid: Iterable[str], kind: str) -> str:
    options = list(valid)
    if name in options:
        return name
    for spelling in (name, f"1|{name}", name.strip().removeprefix("(").removesuffix(")")):
        for option in options:
            if _sides(spelling) == _sides(option):
                return option
    raise PriorError(f"There is no {kind} {name!r}. {suggestion(name, options)}")


def find_correlated_group(design: Design, name: str) -> str:
    groups = dict.fromkeys(each.grouping.name for each in design.components)
    group = _match(name, groups, "grouping factor")
    if all(block[0].grouping.name != group for block in correlated_blocks(design.components)):
        raise PriorError(
            f"cor_prior: {group!r} has no correlations. They come from two or more columns before "
            f"a single bar, as in (1 + x | {group})."
        )
    return group


def _sides(name: str) -> tuple[list[str], list[str]]:
    column, _, group = name.rpartition("|")
    return _parts("1" if _spelling(column) == INTERCEPT else column), _parts(group)


def _parts(name: str) -> list[str]:
    return sorted(_spelling(name).split(":"))  # f:x is x:f


def _match(name: str, valid: Iterable[str], kind: str) -> str:
    options = list(valid)
    if name in options:
        return name
    alike = [option for option in options if _parts(option) == _parts(name)]
    if len(alike) != 1:
        raise PriorError(f"There is no {kind} named {name!r}. {suggestion(name, options)}")
    return alike[0]


def _spelling(name: str) -> str:
    """formulaic respells code, so `I(x^2)` has to find `I(x ** 2)`."""
    plain = "".join(name.split()).replace("**", "^").replace("`", "")
    plain = plain.replace('"', "'").replace("as.factor(", "factor(")
    return INTERCEPT if plain == "(Intercept)" else plain
