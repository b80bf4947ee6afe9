"""JSON whose objects remember the line of each key."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from airflow_rcf.settings.errors import DefinitionError, Diagnostic, Place

JSON_STRING = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_STRING_OR_NO_BREAK_SPACE = re.compile(f"({JSON_STRING})|\xa0")
_STRUCTURE = re.compile(rf"({JSON_STRING})(\s*:)?|[{{}}\n]")


class Placed(dict[str, Any]):
    """A JSON object, and where it and its keys were written."""

    def __init__(self, items: Mapping[str, Any], place: Place, places: Mapping[str, Place] | None = None) -> None:
        super().__init__(items)
        self.place = place
        self.places = dict(places or {})

    def place_of(self, key: str) -> Place:
        return self.places.get(key, self.place)


def parse_document(text: str, file: str) -> Any:
    """Objects come back as `Placed`, and fractions as `Decimal`."""
    text = text.removeprefix("\ufeff")
    if "\xa0" in text:  # LUSID's pages indent their examples with these
        text = _STRING_OR_NO_BREAK_SPACE.sub(lambda match: match[1] or " ", text)
    lines = iter(_object_lines(text))
    repeats: list[Diagnostic] = []

    def place(pairs: list[tuple[str, Any]]) -> Placed:
        opening, *key_lines = next(lines)
        placed = Placed(dict(pairs), Place(file, opening))
        for (key, _), line in zip(pairs, key_lines, strict=True):
            if key in placed.places:
                repeats.append(Diagnostic(Place(file, line), f'"{key}" is given twice.'))
            placed.places[key] = Place(file, line)
        return placed

    try:
        document = json.loads(text, object_pairs_hook=place, parse_float=Decimal)
    except json.JSONDecodeError as error:
        message = f"This is not valid JSON: {error.msg} (column {error.colno})."
        raise DefinitionError([Diagnostic(Place(file, error.lineno), message)]) from None
    except RecursionError:
        raise DefinitionError([Diagnostic(Place(file, 1), "This JSON is nested too deeply.")]) from None
    if repeats:
        raise DefinitionError(repeats)
    return document


def _object_lines(text: str) -> list[list[int]]:
    """For each object, in the order that they close: the line of its brace, then of each key."""
    line, closed = 1, []
    opened: list[list[int]] = []
    for match in _STRUCTURE.finditer(text):
        if match[0] == "{":
            opened.append([line])
        elif opened and match[0] == "}":
            closed.append(opened.pop())
        elif opened and match[2]:
            opened[-1].append(line)
        line += match[0].count("\n")
    return closed
