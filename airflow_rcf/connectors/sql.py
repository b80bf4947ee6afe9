"""Finding `@name` parameters in SQL, and only there: not in its strings, quoted names or comments."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Literal

Scalar = str | int | Decimal | bool | date | None
Parameter = Scalar | list[str | None]

_QUOTED = r"""
    \b[Ee]'(?:[^'\\]|\\.|'')*' | {string} | "[^"]*" | --[^\n]* | /\*.*?\*/
    | (?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)
"""
_USE = r"""
    (?: (?P<out>\bNOT\s+IN|(?:<>|!=)\s*ALL) | (?P<in>\bIN|(?<![<>!])=\s*ANY) ) \s*\(\s* @(?P<list>[^\W\d]\w*) \s*\)
    | (?<![\w@]) @(?P<name>[^\W\d]\w*) | (?P<end>;)
"""


@dataclass(frozen=True)
class Use:
    """One place where a parameter is used."""

    name: str
    test: Literal["in", "not in"] | None
    """Set where it is the whole of `IN (@name)`, `= ANY(@name)` or their opposites, which the use then spans."""


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: Mapping[str, Parameter]
    """By lower-case name. One that comes from records is a list."""
    has_backslashes: bool = False
    """Whether a backslash escapes a quote in every string."""

    def names(self) -> list[str]:
        """Every `@name`, whether or not it is a parameter."""
        return [name for found in self._scan() if (name := found["list"] or found["name"])]

    def render(self, placeholder: Callable[[Use, Parameter], str]) -> str:
        """The SQL without its closing semicolon, and with `placeholder`'s text for each use of a parameter."""
        pieces, at = [], 0
        for found in self._scan():
            name = (found["list"] or found["name"] or "").lower()
            if name in self.parameters:
                use = Use(name, "in" if found["in"] else "not in" if found["out"] else None)
                pieces += [self.sql[at : found.start()], placeholder(use, self.parameters[name])]
                at = found.end()
            elif found["end"] and re.fullmatch(r"(?:\s|--[^\n]*+)*+", self.sql[found.end() :]):
                return "".join(pieces) + self.sql[at : found.start()]
        return "".join(pieces) + self.sql[at:]

    def _scan(self) -> Iterator[re.Match[str]]:
        quoted = _QUOTED.format(string=r"'(?:[^'\\]|\\.)*'" if self.has_backslashes else "'[^']*'")
        return re.finditer(f"{quoted}|{_USE}", self.sql, re.VERBOSE | re.IGNORECASE | re.DOTALL)
