"""The model in statistical notation, for the comment that opens a program.

Compiled programs are cached by their source, so nothing here depends on the data's values or sizes.
Each prior adds its own line, beside its Stan statement.
"""

from dataclasses import dataclass

from pystanslab.codegen.correlations import Correlation
from pystanslab.codegen.fragments import Fragments, stan_file
from pystanslab.codegen.parameters import Parameters
from pystanslab.design.build import Design
from pystanslab.design.components import Components


@dataclass(frozen=True)
class Term:
    """One component, or several that are correlated. Its effects are called r_<number>."""

    number: int
    components: Components
    sds: tuple[str, ...]
    correlation: Correlation | None


def random_terms(parameters: Parameters) -> list[Term]:
    design, terms = parameters.spec.design, list[Term]()
    blocks = {name: each for each in parameters.correlations for name in each.components}
    for component in design.components_among(parameters.scales):
        correlation = blocks.get(component.name)
        names = correlation.components if correlation else (component.name,)
        if component.name == names[0]:
            sds = tuple(parameters.scales[name].name for name in names)
            terms.append(Term(len(terms) + 1, design.components_among(names), sds, correlation))
    return terms


def response_files(design: Design) -> tuple[str, str]:
    """The family's and the link's: each is a comment in notation, and then the same in Stan."""
    return stan_file(f"plain/{design.family.name}"), stan_file(f"plain/links/{design.link.name}")


def model_notation(parameters: Parameters) -> Fragments:
    design, terms = parameters.spec.design, random_terms(parameters)
    family, link = (text.splitlines()[0].removeprefix("// ") for text in response_files(design))
    effects = [f"Z_{term.number} r_{term.number}" for term in terms]
    lines = [
        f"{family}, independently in each row",
        link,
        f"eta = {' + '.join([*_fixed_part(parameters, 'mu'), *effects])}",
    ]
    if design.response.se is not None:
        lines.append("sigma is each row's known standard error")
    for dpar in design.dispersions:
        if dpar not in design.constant_dispersions:
            lines.append(f"log({dpar}) = {' + '.join(_fixed_part(parameters, dpar))}")
        elif dpar in parameters.coordinates:
            lines.append(f"log({dpar}) = b_{dpar}")
    lines += [line for term in terms for line in _distribution(term)]
    return Fragments(notation=tuple(lines))


def _fixed_part(parameters: Parameters, dpar: str) -> list[str]:
    return [f"offset_{dpar}"] + [f"X_{dpar} b_{dpar}"] * bool(parameters.coordinates[dpar].size)


def _distribution(term: Term) -> list[str]:
    n, correlation = term.number, term.correlation
    is_related = term.components[0].grouping.relatedness is not None
    across = "with a known covariance between groups" if is_related else "independently by group"
    if correlation is None:
        return [f"r_{n} ~ Normal(0, {term.sds[0]}), {across}"]
    lines = [
        f"r_{n} ~ MultiNormal(0, S {correlation.name} S'), {across},",
        f"  where S = {'T ' * (correlation.coding is not None)}diag({', '.join(term.sds)})",
    ]
    if correlation.coding is not None:
        lines.append(f"  and T, coding_{correlation.name}, takes centred effects to the formula's")
    return lines
