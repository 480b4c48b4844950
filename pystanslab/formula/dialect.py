"""R code that Python or formulaic would accept, but with another meaning."""

from pystanslab.formula.tokens import Token, Tokens

_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")


def refuse_what_python_reads_differently(tokens: Tokens) -> None:
    for index, token in enumerate(tokens):
        if not token.is_operator("%in%", "&", "|", "+", "-"):
            continue
        before, after = tokens[:index][::-1], tokens[index + 1 :]
        if token.is_operator("%in%"):
            raise token.error("%in% is not supported. For an effect of a within b, write a:b.")
        if token.is_operator("&", "|") and any(
            _compares(side, token.depth) for side in (before, after)
        ):
            raise token.error("Put each comparison in brackets, as in I((x > 3) & (z > 0)).")
        if token.is_operator("+", "-") and all(_is_comparison(s, token) for s in (before, after)):
            raise token.error(
                "To add comparisons, make them numbers: I(1 * (x > 3) + 1 * (z > 0))."
            )


def _compares(side: Tokens, depth: int) -> bool:
    """Whether a comparison stands at this depth before the brackets or the argument end."""
    for token in side:
        if token.depth < depth or (token.depth == depth and token.is_operator(",")):
            break
        if token.depth == depth and token.is_operator(*_COMPARISONS):
            return True
    return False


def _is_comparison(side: Tokens, operator: Token) -> bool:
    """Whether the operand on this side is a comparison in brackets, and nothing more."""
    if (
        not side
        or side[0].kind not in ("open", "close")
        or not _compares(side[1:], operator.depth + 1)
    ):
        return False
    rest = [token for token in side if token.depth <= operator.depth][2:]
    return not (rest and rest[0].is_operator("*", "/"))
