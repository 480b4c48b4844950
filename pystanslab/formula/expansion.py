"""Refusing a term whose expansion would not end, before formulaic starts on it."""

import math

from pystanslab.formula.tokens import Tokens, inside_brackets, split

MAX_PRODUCTS = 100_000
_HIGHEST_ORDER = 20
_REPEATS_A_PRODUCT = 5  # a power forms mostly repeats, which cost less


def require_modest_expansion(term: Tokens) -> None:
    if _products(term) > MAX_PRODUCTS:
        raise term[0].error(
            f"This term expands to over {MAX_PRODUCTS:,} products. Limit the order of the "
            "interactions, as in (a + b + c)^2, or write them all as a * b * c."
        )


def _products(tokens: Tokens) -> int:
    """At most how many formulaic forms, counted no further than the limit."""
    for operators in (("+", "-", "/"), ("*",), (":",), ("^", "**")):
        parts = [part for _, part in split(tokens, operators)]
        if len(parts) == 1:
            continue
        if "^" in operators:
            order = math.prod(float(x[0].text) if _is_number(x) else 1 for x in parts[1:])
            if order > _HIGHEST_ORDER:
                return MAX_PRODUCTS + 1
            count = math.ceil(_products(parts[0]) ** int(order) / _REPEATS_A_PRODUCT)
        elif "+" in operators:
            count = sum(map(_products, parts))
        else:
            keeps_margins = "*" in operators
            count = math.prod(_products(part) + keeps_margins for part in parts) - keeps_margins
        return min(count, MAX_PRODUCTS + 1)
    inside = inside_brackets(tokens) if tokens else None
    return _products(inside) if inside else 1


def _is_number(tokens: Tokens) -> bool:
    return len(tokens) == 1 and tokens[0].text.isdecimal()
