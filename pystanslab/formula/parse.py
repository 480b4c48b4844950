"""From the user's formulas to a response, fixed parts, offsets and random terms."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pystanslab.errors import DataError, FormulaError, UnsupportedError, listing, suggestion
from pystanslab.formula.expansion import require_modest_expansion
from pystanslab.formula.tokens import (
    Token,
    Tokens,
    call_arguments,
    inside_brackets,
    source_text,
    split,
    tokenize,
)
from pystanslab.formula.variables import FACTOR_FUNCTIONS, Variable, Variables, find_column

_COVARIANCE_STRUCTURES = ("ar1", "cs", "diag", "toep", "us")


@dataclass(frozen=True)
class Expression:
    text: str  # as the user wrote it
    code: str  # with aliases for columns


@dataclass(frozen=True)
class RandomTerm:
    text: str
    effects: "LinearFormula"  # the left of the bar
    group: tuple[Variable, ...]  # several for a:b
    correlated: bool


@dataclass(frozen=True)
class LinearFormula:
    """The right-hand side for one distributional parameter, or the effects of a random term."""

    text: str
    fixed: str = "1"  # formulaic source
    offsets: tuple[Expression, ...] = ()
    random: tuple[RandomTerm, ...] = ()


@dataclass(frozen=True)
class Formula:
    text: str
    response: tuple[Expression, ...]  # two for cbind(successes, failures)
    dpars: dict[str, LinearFormula]
    variables: Variables
    se: Expression | None


@dataclass(frozen=True)
class _Bar:
    text: str
    effects: Tokens
    group: tuple[Variable, ...]
    correlated: bool


def parse(
    formula: str | Sequence[str],
    columns: Sequence[str],
    dpars: Sequence[str],
    se: str | None = None,
) -> Formula:
    sources = [formula] if isinstance(formula, str) else formula
    if not (
        isinstance(sources, list | tuple) and sources and all(isinstance(s, str) for s in sources)
    ):
        raise FormulaError(
            f"The formula must be text such as 'y ~ x + (1 | g)', or a list of such texts, "
            f"not {type(formula).__name__}."
        )
    variables = Variables(columns)
    errors = None if se is None else _standard_errors(se, variables)
    left, right = _sides(sources[0])
    response = _response(left, variables)
    parts = {"mu": _linear(right, variables)}
    if len(response) == 1 and f"+ {response[0].code} " in f"{parts['mu'].fixed} ":
        raise left[0].error("The response is also among the predictors.")
    for source in sources[1:]:
        left, right = _sides(source)
        dpar = source_text(left)
        if dpar not in dpars[1:]:
            raise left[0].error(
                f"After the first formula, the left side names another parameter of the family. "
                f"This model has: {listing(dpars[1:])}."
            )
        if dpar in parts:
            raise left[0].error(f"There are two formulas for {dpar!r}.")
        parts[dpar] = _linear(right, variables)
    every_part = {dpar: parts.get(dpar, LinearFormula("1")) for dpar in dpars}
    text = "; ".join(" ".join(source.split()) for source in sources)
    return Formula(text, response, every_part, variables, errors)


def _standard_errors(name: str, variables: Variables) -> Expression:
    column = find_column(name, variables.columns) if isinstance(name, str) else None
    if column is None:
        shown = repr(name) if isinstance(name, str) else f"a {type(name).__name__}"
        raise DataError(
            f"se must name a column, not {shown}. {suggestion(name, variables.columns)}"
        )
    return Expression(name, variables.alias(Variable(column, False, name)))


def _sides(source: str) -> tuple[Tokens, Tokens]:
    pieces = split(tokenize(source), "~")
    if len(pieces) != 2 or not pieces[0][1] or not pieces[1][1]:
        raise FormulaError(
            f"A formula has a response, one '~' and predictors, as in 'y ~ 1 + (1 | g)'. "
            f"Got {source!r}."
        )
    return pieces[0][1], pieces[1][1]


def _response(tokens: Tokens, variables: Variables) -> tuple[Expression, ...]:
    if any(token.is_operator("|") and not token.depth for token in tokens):
        raise UnsupportedError(
            f"Additions to the response, such as weights() or trials(), are not supported: "
            f"{source_text(tokens)!r}. Write binomial counts as cbind(successes, failures)."
        )
    counts = call_arguments(tokens, "cbind")
    if counts is not None and (len(counts) != 2 or not all(counts)):
        raise tokens[0].error("cbind takes two arguments: successes and failures.")
    return tuple(_expression(part, variables) for part in counts or [tokens])


def _expression(tokens: Tokens, variables: Variables) -> Expression:
    return Expression(source_text(tokens), variables.code(tokens, arithmetic=True))


def _linear(tokens: Tokens, variables: Variables) -> LinearFormula:
    fixed: list[tuple[str, Tokens]] = []
    offsets: list[Expression] = []
    random: list[_Bar] = []
    for sign, term in split(tokens, ("+", "-")):
        if not term:
            if sign is None:
                continue
            raise sign.error(f"This {sign.text!r} has no term after it.")
        offset, bars = call_arguments(term, "offset"), _bars(term, variables)
        if sign and sign.text == "-" and (offset or bars):
            raise sign.error("A random term or an offset can be added, not subtracted.")
        if bars:
            random += bars
        elif offset:
            if len(offset) != 1 or not offset[0]:
                raise term[0].error("offset takes one argument.")
            offsets.append(_expression(offset[0], variables))
        else:
            _check_fixed_term(term)
            require_modest_expansion(term)
            fixed.append((sign.text if sign else "+", term))
    code = _fixed_code(fixed, variables)
    # Slopes are read last, so that a "." among the fixed effects takes in their columns too.
    terms = tuple(_random_term(bar, variables) for bar in random)
    return LinearFormula(source_text(tokens), code, tuple(offsets), terms)


def _random_term(bar: _Bar, variables: Variables) -> RandomTerm:
    effects = _linear(bar.effects, variables)
    if effects.offsets or effects.random or any(token.text == "." for token in bar.effects):
        raise bar.effects[0].error("Before the bar come only an intercept and named slopes.")
    return RandomTerm(bar.text, replace(effects, text=bar.text), bar.group, bar.correlated)


def _fixed_code(terms: list[tuple[str, Tokens]], variables: Variables) -> str:
    taken = {variable.column for variable in variables.used}
    others = [column for column in variables.columns if column not in taken]
    words = ["1"]
    for sign, term in terms:
        if source_text(term) == ".":
            if unnamed := [name for name in others if name.startswith("Unnamed: ")]:
                raise term[0].error(
                    f"This would take in {listing(unnamed)}, a column with no name."
                )
            words += [f"{sign} {variables.alias(Variable(name, False, name))}" for name in others]
        else:
            words.append(f"{sign} {variables.code(term)}")
    return " ".join(words)


def _check_fixed_term(term: Tokens) -> None:
    if term[0].text in _COVARIANCE_STRUCTURES and any(token.is_operator("|") for token in term):
        raise UnsupportedError(
            f"Covariance structures are not supported, as in {source_text(term)}."
        )
    for token, following in zip(term, [*term[1:], None], strict=True):
        if token.is_operator("|", "||") and not token.in_code:
            raise token.error("A random term stands alone in brackets, as in 'y ~ x + (1 | g)'.")
        if token.text == "offset" and following and following.text == "(":
            raise token.error("offset(...) must be a term of its own.")
        if token.is_operator("~"):
            raise token.error("A formula has only one '~'.")
        ends_value = token.kind in ("name", "quoted", "number", "close")
        starts_value = following and following.kind not in ("operator", "close")
        if ends_value and starts_value and following and not following.in_code:
            raise following.error(
                "An operator is missing before this. Put `backticks` round a name with spaces."
            )
    for previous, token in itertools.pairwise(term):
        is_intercept = token.kind == "number" and not previous.is_operator("^", "**")
        if is_intercept and token.depth and not token.in_code:
            raise token.error("Add or remove the intercept outside any brackets, as in y ~ 0 + f.")


def _bars(term: Tokens, variables: Variables) -> list[_Bar]:
    inside = inside_brackets(term)
    pieces = split(inside, ("|", "||")) if inside else []
    if len(pieces) < 2:
        return []
    (_, effects), (bar, groups), *extra = pieces
    assert bar is not None
    if extra or not effects or not groups:
        raise bar.error("A random term is (effects | group), as in (1 | site).")
    terms: list[_Bar] = []
    group: tuple[Variable, ...] = ()
    for _, level in split(groups, "/"):
        group += tuple(_group(part, bar, variables) for _, part in split(level, ":"))
        terms.append(_Bar(source_text(term), effects, group, correlated=bar.text == "|"))
    return terms


def _group(tokens: Tokens, bar: Token, variables: Variables) -> Variable:
    wrapped = call_arguments(tokens, *FACTOR_FUNCTIONS)
    name = wrapped[0] if wrapped and len(wrapped) == 1 else tokens
    if len(name) != 1 or name[0].kind not in ("name", "quoted"):
        raise (tokens[0] if tokens else bar).error(
            "After the bar comes a column name, or names joined by ':' or '/'."
        )
    variable = Variable(variables.column(name[0]), True, name[0].text)
    variables.alias(variable)
    return variable
