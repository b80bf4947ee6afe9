"""Finding the messages in a file: in blocks, in an RJE batch, or as bare block 4."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

Record = dict[str, str | None]
NumberedRecords = Iterator[tuple[int, Record]]
"""Each with its line."""

_TAG = re.compile(r"\n(?:[ \t]+(?=:61:[0-9]{6}))?:([0-9]{2}[A-Z]?|NS):")
"""An indented statement line would otherwise be lost in the narrative above it."""
_BODY = re.compile(r"\{4:(?!\{)")
_BODY_END = re.compile(r"\n?-\}|\n\}|(\{[1-4]:|\n\$\n|\Z)")
_UNREAD = re.compile(r"\{1:(?![FAL]21)|\{2:|\n:[0-9]{2}[A-Z]?:")
_BARE_END = re.compile(r"\n[ \x01\x03]*(?:-\}?|\$|-XXX)[ $\x03]*(?=\n|\Z)")
_HEADER = re.compile(r"\{1:.{3}(?P<own>\w{12})?|\{2:(?P<way>[IO])(?P<type>[0-9]{3})(?:[0-9]{10})?(?P<other>\w{12})?")
_USER_FIELD = re.compile(r"\{([0-9]{3}):([^{}]*)\}")


class Damaged(Exception):
    """Fails the message, or the record, that is being read."""


class Tag(NamedTuple):
    name: str
    text: str
    line: int


@dataclass
class Message:
    line: int
    tags: list[Tag] = field(default_factory=list)
    header: Record = field(default_factory=dict)
    is_closed: bool = True


def messages(text: str) -> Iterator[Message]:
    """Every line of `text`, the first too, follows a line feed."""
    lines = _LineCounter(text)
    yield from (_in_blocks if re.search(r"\{[124]:", text) else _bare)(text, lines)


class _LineCounter:
    def __init__(self, text: str) -> None:
        self._text, self._at, self._line = text, 0, 0

    def line_of(self, at: int) -> int:
        """Positions must be asked for in order."""
        self._line += self._text.count("\n", self._at, at)
        self._at = at
        return self._line


def _in_blocks(text: str, lines: _LineCounter) -> Iterator[Message]:
    at = 0
    while body := _BODY.search(text, at):
        start = body.start()
        for block in ("{3:", "{2:", "{1:"):
            found = text.rfind(block, max(at, start - 1000), start)
            start = found if found >= 0 else start
        if unread := _UNREAD.search(text, at, start):
            yield Message(lines.line_of(unread.start() + 1), is_closed=False)
        end = _BODY_END.search(text, body.end())
        assert end is not None
        line, content = lines.line_of(start), text[body.end() : end.start()]
        first = lines.line_of(body.end())
        tags = _tags("\n" + content, first - 1)
        yield Message(line, tags, _header(text[start : body.start()]), is_closed=end[1] is None)
        at = end.end() if end[1] is None else end.start()
    if unread := _UNREAD.search(text, at) or re.compile(r"\{1?\s*\Z").search(text, at):
        yield Message(lines.line_of(unread.start() + 1), is_closed=False)


def _bare(text: str, lines: _LineCounter) -> Iterator[Message]:
    """A message ends at a `-` or `$` line, or where the next begins."""
    at = 0
    for start, end in [*(found.span() for found in _BARE_END.finditer(text)), (len(text), len(text))]:
        message, has_opening = None, False
        for tag in _tags(text[at:start], lines.line_of(at)):
            is_opening = tag.name == "20" or tag[:2] == ("16R", "GENL")
            if message is None or (is_opening and has_opening):
                yield from [message] if message else []
                message = Message(tag.line)
            has_opening |= is_opening
            message.tags.append(tag)
        yield from [message] if message else []
        at = end


def _tags(content: str, line: int) -> list[Tag]:
    before, *parts = _TAG.split(content)
    line += before.count("\n") + 1
    tags = []
    for name, text in zip(parts[::2], parts[1::2], strict=True):
        tags.append(Tag(name, text.rstrip(), line))
        line += text.count("\n") + 1
    return tags


def _header(blocks: str) -> Record:
    found = {key: value for block in _HEADER.finditer(blocks) for key, value in block.groupdict().items() if value}
    # An address is a BIC with a terminal's letter in ninth place.
    own, other = (found[key][:8] + found[key][9:] if key in found else None for key in ("own", "other"))
    sender, receiver = (other, own) if found.get("way") == "O" else (own, other)
    user_fields = {f"Block3/{tag}": value for tag, value in _USER_FIELD.findall(blocks)}
    return {"MessageType": found.get("type"), "Sender": sender, "Receiver": receiver, **user_fields}


def apparent_type(tags: list[Tag]) -> str | None:
    """What a message with no header must be. An MT950 looks like an MT940, and MT540 to MT547 look alike."""
    names = {tag.name for tag in tags}
    sequences = {tag.text for tag in tags if tag.name == "16R"}
    if "28E" in names:
        is_period = not names.isdisjoint({"69A", "69B"})
        return "537" if sequences & {"STAT", "TRANS"} else "536" if is_period or "TRAN" in sequences else "535"
    if sequences:
        known = {"CONFDET": "515", "TRADDET": "54x", "STAT": "548", "TRAN": "536", "SUBSAFE": "535"}
        return next((kind for sequence, kind in known.items() if sequence in sequences), None)
    if not names.isdisjoint({"60F", "60M", "61", "34F", "28C"}):
        return "942" if "34F" in names or ("13D" in names and names.isdisjoint({"60F", "60M"})) else "940"
    if "32A" in names:
        return "103" if "23B" in names else "202" if not names.isdisjoint({"58A", "58D"}) else None
    return None
