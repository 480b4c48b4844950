"""R code that Python or formulaic would accept, but with another meaning."""

from pystanslab.formula.tokens import Tokens

_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")


def refuse_what_python_reads_differently(tokens: Tokens) -> None:
    for index, token in enumerate(tokens):
        if _is_position(tokens[index : index + 4]):
            raise token.error(
                "R counts rows from 1 and Python from 0. Write the value itself, or compute the "
                "term as a column of the data."
            )
        if not token.is_operator("%in%", "&", "|"):
            continue
        before, after = tokens[:index][::-1], tokens[index + 1 :]
        if token.is_operator("%in%"):
            raise token.error("%in% is not supported. For an effect of a within b, write a:b.")
        if token.is_operator("&", "|") and any(
            _compares(side, token.depth) for side in (before, after)
        ):
            raise token.error("Put each comparison in brackets, as in I((x > 3) & (z > 0)).")


def _compares(side: Tokens, depth: int) -> bool:
    """Whether a comparison stands at this depth before the brackets or the argument end."""
    for token in side:
        if token.depth < depth or (token.depth == depth and token.is_operator(",")):
            break
        if token.depth == depth and token.is_operator(*_COMPARISONS):
            return True
    return False


def _is_position(tokens: Tokens) -> bool:
    """Whether they begin as x[1] does. R has no x[0], so that is in no doubt."""
    if len(tokens) < 4 or tokens[0].kind not in ("name", "quoted") or tokens[1].text != "[":
        return False
    is_number = tokens[2].kind == "number" and float(tokens[2].text) != 0
    return is_number and tokens[3].text == "]" and not tokens[0].text.startswith("np.")
