"""Columns named in a formula, each replaced by a plain alias before anything is evaluated.

So `Sepal.Length`, `yield`, or a column called `scale` or `Intercept`, needs no special care later.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from pystanslab.errors import suggestion
from pystanslab.formula.dialect import refuse_what_python_reads_differently
from pystanslab.formula.tokens import Token, Tokens

_ALIAS = re.compile(r"_psl(\d+)_")
_CONSTANTS = {
    *(
        "True",
        "False",
        "TRUE",
        "FALSE",
        "T",
        "F",
        "None",
        "pi",
        "and",
        "or",
        "not",
        "in",
        "if",
        "else",
    ),
    *("Treatment", "Sum", "Helmert", "Diff", "Poly"),
}
FACTOR_FUNCTIONS = ("C", "factor", "as.factor")


@dataclass(frozen=True)
class Variable:
    column: str
    as_labels: bool  # in factor(...), or a grouping column: its values are names, not numbers
    display: str


def aliases_in(code: str) -> frozenset[str]:
    return frozenset(match[0] for match in _ALIAS.finditer(code))


@dataclass
class Variables:
    """The columns that the formulas use so far."""

    columns: Sequence[str]
    used: dict[Variable, str] = field(default_factory=dict)

    def alias(self, variable: Variable) -> str:
        return self.used.setdefault(variable, f"_psl{len(self.used)}_")

    def restore(self, text: str) -> str:
        """Put the user's names back in place of the aliases."""
        displays = [variable.display for variable in self.used]
        return _ALIAS.sub(lambda match: displays[int(match[1])], text)

    def column(self, token: Token) -> str:
        if (column := find_column(token.text, self.columns)) is not None:
            return column
        if token.text == ".":
            raise token.error("'.' stands only as a term of its own. Here, name the columns.")
        raise token.error(
            f"The data have no column {token.text!r}. "
            f"{suggestion(token.text, self.columns)}{_reading_hint(self.columns)}"
        )

    def code(self, tokens: Tokens, *, arithmetic: bool = False) -> str:
        """The tokens as formulaic or Python source, with aliases for columns."""
        refuse_what_python_reads_differently(tokens)
        code = ""
        for index, token in enumerate(tokens):
            opens_call = token.kind == "open" and token.in_code and token.text != "{"
            code += ("" if opens_call else " ") + self._word(tokens, index, arithmetic)
        return code.strip()

    def _word(self, tokens: Tokens, index: int, arithmetic: bool) -> str:
        token = tokens[index]
        following = tokens[index + 1] if index + 1 < len(tokens) else None
        in_code = arithmetic or token.in_code
        if token.is_operator("^"):
            return "**"  # in Python, ^ would silently be XOR
        if token.kind not in ("name", "quoted"):
            return token.text
        if token.kind == "name":
            if following and following.kind == "open" and following.text == "(":
                return self._function(token)
            if in_code and following and following.is_operator("="):
                return token.text
            is_constant = token.text in _CONSTANTS or token.text.startswith(("np.", "contr."))
            if in_code and is_constant and token.text not in self.columns:
                return token.text
        in_factor = (
            index >= 2
            and tokens[index - 2].text in FACTOR_FUNCTIONS
            and tokens[index - 1].text == "("
            and following is not None
            and following.text in (")", ",")
        )
        needs_quotes = token.text == "Intercept" or (in_code and token.kind == "quoted")
        display = f"`{token.text}`" if needs_quotes else token.text
        return self.alias(Variable(self.column(token), in_factor, display))

    def _function(self, token: Token) -> str:
        if token.text == "as.factor":
            return "factor"
        owner, _, method = token.text.rpartition(".")
        if owner in self.columns and owner not in ("np", "contr"):
            return f"{self.alias(Variable(owner, False, owner))}.{method}"
        return token.text


def find_column(name: str, columns: Sequence[str]) -> str | None:
    """The column of this name, allowing for stray spaces and either form of an accented letter."""

    def plain(text: str) -> str:
        return unicodedata.normalize("NFC", text.strip())

    if name in columns:
        return name
    alike = [column for column in columns if plain(column) == plain(name)]
    return alike[0] if len(alike) == 1 else None


def _reading_hint(columns: Sequence[str]) -> str:
    if len(columns) <= 2 and any(mark in "".join(columns) for mark in ";\t|,"):
        return " The file seems to use another separator: pass sep= to pandas.read_csv."
    if sum(column.startswith("Unnamed: ") for column in columns) >= len(columns) - 1:
        return " The header seems not to be on the first line: pass skiprows= to pandas.read_csv."
    return ""
