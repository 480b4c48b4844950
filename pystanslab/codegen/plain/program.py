"""The plain model's data, group effects and likelihood, and the program that they make."""

from typing import Any

from pystanslab.codegen.correlations import coding_matrix
from pystanslab.codegen.fragments import Datum, Fragments, PlainParameter, source
from pystanslab.codegen.notation import Term, model_notation, random_terms, response_files
from pystanslab.codegen.parameters import Parameters
from pystanslab.codegen.plain import priors
from pystanslab.design.build import Design
from pystanslab.design.components import by_grouping, column_matrix
from pystanslab.design.groupings import Grouping

_METHOD = """
    Nothing is integrated out. The group effects are parameters, in the non-centred form: each r
    is a root of its covariance times a standard normal v.
"""


def plain_program(parameters: Parameters) -> tuple[str, dict[str, Any]]:
    """The Stan source and its data."""
    spec, terms = parameters.spec, random_terms(parameters)
    parts = [model_notation(parameters), _response(spec.design), Fragments(model=("// Priors",))]
    parts += [priors.coefficients(spec, dpar) for dpar in spec.coefficients]
    parts += map(priors.positive, parameters.scales.values())
    parts += map(priors.correlations, parameters.correlations)
    groupings = list(by_grouping(each for term in terms for each in term.components))
    parts += [_grouping(each, g) for g, each in enumerate(groupings, start=1)]
    effects = [_effects(term, groupings.index(term.components[0].grouping) + 1) for term in terms]
    parts += [fragments for fragments, _ in effects]
    parts += [
        _likelihood(spec.design, [summand for _, summand in effects]),
        parameters.in_formula_coding(),
        Fragments(method=(_METHOD,) * bool(terms)),
    ]
    whole = sum(parts, Fragments())
    code = source(whole, "The plain model. The target integrates to the marginal likelihood.")
    return code, whole.values


def _response(design: Design) -> Fragments:
    response, family = design.response, design.family
    y = family.to_observed(response.values)
    data = [Datum("int<lower=1>", "N", len(y), "rows")]
    if family.is_count:
        data.append(Datum("array[N] int<lower=0>", "y", list(map(int, y)), "the response"))
    else:
        data.append(Datum("vector[N]", "y", y, "the response"))
    if family.has_trials:
        trials = list(map(int, response.trials))
        data.append(Datum("array[N] int<lower=0>", "trials", trials, "of which y are successes"))
    if response.se is not None:
        data.append(Datum("vector<lower=0>[N]", "sigma", response.se, "known standard errors"))
    return Fragments(data=tuple(data))


def _grouping(grouping: Grouping, g: int) -> Fragments:
    data = [
        Datum("int<lower=1>", f"G_{g}", grouping.size, f"groups of factor {g}"),
        Datum(f"array[N] int<lower=1, upper=G_{g}>", f"group_{g}", grouping.codes + 1, "by row"),
    ]
    if grouping.relatedness is not None:
        comment = "their known covariance, which may be singular, is B * B'"
        data.append(Datum(f"matrix[G_{g}, G_{g}]", f"B_{g}", grouping.root, comment))
    return Fragments(data=tuple(data))


def _effects(term: Term, g: int) -> tuple[Fragments, str]:
    """Also what they add to the linear predictor."""
    first, size = term.components[0], len(term.components)
    v, r, z = (f"{letter}_{term.number}" for letter in "vrZ")
    related = v if first.grouping.relatedness is None else f"(B_{g} * {v})"
    summand, data = f"{r}[group_{g}]", []
    if correlation := term.correlation:
        kind, entries = f"matrix[G_{g}, {size}]", f"to_vector({v})"
        root = f"diag_pre_multiply([{', '.join(term.sds)}]', {correlation.root})"
        if correlation.coding is not None:
            root = f"({coding_matrix(correlation.name, size)}\n     * {root})"
        value, summand = f"{related}\n  * {root}'", f"rows_dot_product({z}, {summand})"
        columns = column_matrix(term.components)
        data.append(Datum(f"matrix[N, {size}]", z, columns, f"the columns that {r} multiplies"))
    else:
        kind, entries, value = f"vector[G_{g}]", v, f"{term.sds[0]} * {related}"
        if not first.is_intercept:
            summand = f"{z} .* {summand}"
            data.append(Datum("vector[N]", z, first.values, f"the column that {r} multiplies"))
    fragments = Fragments(
        data=tuple(data),
        parameters=(PlainParameter(v, f"{r}, standardised", declared=kind),),
        transformed=(f"{kind} {r} = {value};  // group effects",),
        model=(f"target += std_normal_lpdf({entries});",),
    )
    return fragments, summand


def _likelihood(design: Design, effects: list[str]) -> Fragments:
    fragments, eta = _predictor(design, "mu", effects)
    statements = ["// Likelihood", f"vector[N] eta = {eta};"]
    for dpar in design.dispersions:
        if dpar not in design.constant_dispersions:
            data, logs = _predictor(design, dpar, [])
            fragments += data
            statements.append(f"vector[N] {dpar} = exp({logs});")
    family, link = (text.split("\n", 1)[1] for text in response_files(design))
    return fragments + Fragments(model=(*statements, link, family))


def _predictor(design: Design, dpar: str, effects: list[str]) -> tuple[Fragments, str]:
    fixed, data, summands = design.fixed[dpar], [], []
    if fixed.offset.any() or not (fixed.names or effects):
        data.append(Datum("vector[N]", f"offset_{dpar}", fixed.offset, "on the link scale"))
        summands.append(f"offset_{dpar}")
    if fixed.names:
        data.append(Datum(f"matrix[N, K_{dpar}]", f"X_{dpar}", fixed.matrix, "the design matrix"))
        summands.append(f"X_{dpar} * b_{dpar}")
    lines = [" + ".join(summands)] * bool(summands) + effects
    return Fragments(data=tuple(data)), "\n  + ".join(lines)
