"""Date and secret tokens in settings."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.dotnet import format_date, pieces
from airflow_rcf.settings.secrets import MASK

_DATE = r"(?P<kind>COBDATE|FILEDATE|DATE:T(?P<days>[+-]\d{1,4})?):"
_SECRET = r"SECRET:(?P<id>{id})(?:\.(?P<part>(?:password|login|host)\b|extra\.[\w-]+))?"
_BRACED = re.compile(_DATE + "(?P<format>.+)|" + _SECRET.format(id=r"[\w.-]+?"), re.IGNORECASE)
_OPENING = re.compile(r"\{\{\s*(?P<braced>.*?)\s*\}\}|" + _DATE + "|" + _SECRET.format(id=r"[\w-]+"))
_FIELD = "yyyy|yy|M{1,4}|dd|d|HH|mm|ss"
# After a separator, only a whole word of date fields continues the format: "_data" and ".dat" do not.
_NEXT_FIELD = re.compile(rf"(?:[-_./: T](?=(?:{_FIELD})++(?:T|(?![A-Za-z]))))?({_FIELD})")


@dataclass(frozen=True)
class Tokens:
    dates: Dates
    secret: Callable[[str, str], str] = lambda id, part: MASK

    def fill_all(self, value: Any, reveal: bool, warn: Callable[[str], None]) -> Any:
        if isinstance(value, list):
            return [self.fill_all(item, reveal, warn) for item in value]
        if isinstance(value, dict):
            return {key: self.fill_all(item, reveal, warn) for key, item in value.items()}
        return self.fill(value, reveal, warn) if isinstance(value, str) and (":" in value or "{{" in value) else value

    def fill(self, text: str, reveal: bool = False, warn: Callable[[str], None] = lambda why: None) -> str:
        """The text with its tokens filled in, in one pass: what a token gives is never read as a token."""
        filled, at = [], 0
        while opening := _OPENING.search(text, at):
            filled.append(text[at : opening.start()])
            at, token = opening.end(), opening
            if opening["braced"] is not None:
                braced = _BRACED.fullmatch(opening["braced"])
                if not braced:
                    if re.match("(COB|FILE)?DATE|SECRET", opening["braced"], re.IGNORECASE):
                        raise ValueError(f"{opening[0]} is not a token. Write it like {{{{COBDATE:yyyyMMdd}}}}.")
                    filled.append(opening[0])
                    continue
                token, format = braced, braced["format"]
            elif opening["kind"]:
                format = _bare_format(text, at)
                at += len(format)
            if token["kind"]:
                filled.append(format_date(self._date(token), format))
            elif reveal:
                filled.append(self.secret(token["id"], token["part"] or "password"))
            else:
                warn(f"This setting can reach a record or a message, so {opening[0]} gives {MASK} here.")
                filled.append(MASK)
        return "".join(filled) + text[at:]

    def _date(self, token: re.Match[str]) -> date:
        named = {"COBDATE": self.dates.run_date, "FILEDATE": self.dates.file_date}
        return named.get(token["kind"].upper()) or self.dates.relative(int(token["days"] or 0))


def has_date_token(value: Any) -> bool:
    """Whether a setting, as written, has a token for a day or a month. A year or a weekday alone does not count."""
    if isinstance(value, dict):
        return has_date_token(list(value.values()))
    if isinstance(value, list):
        return any(map(has_date_token, value))
    if not isinstance(value, str):
        return False
    specifiers = (specifier for format in _date_formats(value) for specifier, _ in pieces(format))
    return any(specifier in ("d", "dd") or specifier.startswith("M") for specifier in specifiers)


def _date_formats(text: str) -> Iterator[str]:
    for opening in _OPENING.finditer(text):
        braced = _BRACED.fullmatch(opening["braced"] or "")
        if braced and braced["kind"]:
            yield braced["format"]
        elif opening["kind"]:
            yield _bare_format(text, opening.end())


def _bare_format(text: str, start: int) -> str:
    """A bare token ends with its last date field; a field that comes again is no longer part of it."""
    end, seen = start, set()
    while (field := _NEXT_FIELD.match(text, end)) and field[1][0] not in seen:
        if field[1] == "mm" and "H" not in seen and not field[0][0].isalpha():
            break
        seen.add(field[1][0])
        end = field.end()
    if end == start or text.startswith(("YY", "DD"), end):
        raise ValueError(f'"{text}" has a date token without a .NET date format, such as yyyyMMdd.')
    return text[start:end]


SAMPLE_TOKENS = Tokens(Dates(date(2000, 1, 3), date(2000, 1, 4)))
"""What tokens stand for while a definition is only being checked."""
