"""The notes by which a draft marks what the user must decide."""

import json
import re
from collections.abc import Iterator

DECIDE = "DECIDE"
"""Begins a processor's description, and stands in for a value that could not be guessed."""
_NOTE = re.compile(rf'"description"\s*:\s*"{DECIDE}: ((?:[^"\\]|\\.)*)"')


def open_decisions(definition: str) -> Iterator[tuple[int, str]]:
    """The line and words of each note that is still in a definition's text."""
    for note in _NOTE.finditer(definition):
        yield definition.count("\n", 0, note.start()) + 1, json.loads(f'"{note[1]}"')
