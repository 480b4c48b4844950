"""Splitting a formula into tokens, and errors that point at one.

formulaic's tokenizer keeps a call such as `log(Sepal.Length)` in one piece. We need the names
inside it too, to know which columns are used and to free them from Python's naming rules.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pystanslab.errors import FormulaError

MAX_LENGTH = 20_000
MAX_NESTING = 30

_TOKEN = re.compile(
    r"""(?P<space>\s+)
      | (?P<quoted>`[^`]+`|Q\((?:"[^"]+"|'[^']+')\))
      | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?(?![\w.]))
      | (?P<name>[\w.](?:[\w.]|[^\x00-\x7f\s])*)
      | (?P<open>[(\[{])
      | (?P<close>[)\]}])
      | (?P<operator>\|\||\*\*|[=!<>]=|%in%|[-+*/:^~|,=<>&%@])
    """,
    re.VERBOSE,
)
_CLOSER = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Token:
    kind: str
    text: str  # a quoted name without its quotes
    source: str
    start: int
    end: int
    depth: int  # a bracket has the depth of what surrounds it
    in_code: bool  # inside a call or braces, where operators mean arithmetic

    def is_operator(self, *texts: str) -> bool:
        return self.kind == "operator" and self.text in texts

    def error(self, message: str) -> FormulaError:
        return _error_at(self.source, self.start, self.end, message)


Tokens = Sequence[Token]


def _error_at(source: str, start: int, end: int, message: str) -> FormulaError:
    line = re.sub(r"\s", " ", source)
    return FormulaError(f"{message}\n    {line}\n    {' ' * start}{'^' * (end - start)}")


def tokenize(source: str) -> list[Token]:
    if len(source) > MAX_LENGTH:
        raise FormulaError(f"The formula is past the limit of {MAX_LENGTH:,} characters.")
    tokens: list[Token] = []
    brackets: list[Token] = []
    for kind, text, start, end in _scan(source):
        if kind == "close":
            if not brackets or _CLOSER[brackets[-1].text] != text:
                raise _error_at(source, start, end, f"This {text!r} closes nothing.")
            opening = brackets.pop()
            tokens.append(Token(kind, text, source, start, end, opening.depth, opening.in_code))
            continue
        in_code = bool(brackets) and brackets[-1].in_code
        if kind == "open":
            in_code |= text != "(" or (bool(tokens) and tokens[-1].kind == "name")
        tokens.append(Token(kind, text, source, start, end, len(brackets), in_code))
        if kind == "open":
            brackets.append(tokens[-1])
        if len(brackets) > MAX_NESTING:
            raise tokens[-1].error(f"Brackets are nested past the limit of {MAX_NESTING}.")
    if brackets:
        raise brackets[-1].error("This bracket is never closed.")
    return tokens


def _scan(source: str) -> Iterator[tuple[str, str, int, int]]:
    position = 0
    while position < len(source):
        match = _TOKEN.match(source, position)
        if match is None or match.lastgroup is None:
            character = source[position]
            problem = (
                "This quote is empty or never closed."
                if character in "`'\""
                else f"Unexpected {character!r}. Put `backticks` round a column name that has one."
            )
            raise _error_at(source, position, position + 1, problem)
        text = match.group()
        if match.lastgroup == "quoted":
            text = text[1:-1] if text[0] == "`" else text[3:-2]
        if match.lastgroup != "space":
            yield match.lastgroup, text, position, match.end()
        position = match.end()


def split(tokens: Tokens, separators: Collection[str]) -> list[tuple[Token | None, Tokens]]:
    """Cut at the outermost separators. Each piece comes with the separator before it."""
    pieces: list[tuple[Token | None, list[Token]]] = [(None, [])]
    for token in tokens:
        if token.depth == tokens[0].depth and token.is_operator(*separators):
            pieces.append((token, []))
        else:
            pieces[-1][1].append(token)
    return list(pieces)


def inside_brackets(tokens: Tokens) -> Tokens | None:
    """What lies within, if one pair of round brackets encloses all the tokens."""
    opens = len(tokens) >= 2 and tokens[0].kind == "open" and tokens[0].text == "("
    if opens and all(token.depth > tokens[0].depth for token in tokens[1:-1]):
        return tokens[1:-1]
    return None


def call_arguments(tokens: Tokens, *functions: str) -> list[Tokens] | None:
    """The arguments, if the tokens are just one call of one of these functions."""
    if not tokens or tokens[0].kind != "name" or tokens[0].text not in functions:
        return None
    inside = inside_brackets(tokens[1:])
    return None if inside is None else [piece for _, piece in split(inside, ",")]


def source_text(tokens: Tokens) -> str:
    return tokens[0].source[tokens[0].start : tokens[-1].end]
