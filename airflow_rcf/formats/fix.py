"""FIX messages, alone or in a log."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import polars as pl

from airflow_rcf.formats.contract import BATCH, FAULT, LINE, ParseRequest
from airflow_rcf.formats.fix_layout import LENGTH_OF_DATA, layout, names_of
from airflow_rcf.formats.nested import Sets
from airflow_rcf.formats.text import TextParser, refuse_if_large
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import fold

MOST_TAGS = 2000
_CUT_OFF = "The file ends in the middle of this message."
_SEPARATOR = r"\x01|\||\^A"
_HEADER = re.compile(rf"8=FIX[T.0-9]{{0,8}}({_SEPARATOR})9=([0-9]{{1,9}})\1")
_FRAGMENT = re.compile(rf"8=FIX|(?:{_SEPARATOR})(?:35=|10=[0-9]{{3}})")
_BEGINNING = re.compile(r"(?<![^\x01|\r\n])8\Z|8=(?:FI?)?\Z")
_CHECKSUM = re.compile(r"10=([0-9]{3})(?![0-9])")
_FIELD = {separator: re.compile(re.escape(separator) + "([0-9]{1,9})=") for separator in ("\x01", "|", "^A")}


class _Message(NamedTuple):
    line: int
    tags: tuple[str, ...] = ()
    values: list[str] = []
    fault: str | None = None


class FixParser(Sets, TextParser):
    """FIX 4.0 to 5.0, separated by SOH or a pipe. Each message is a record."""

    label = "Fix"
    has_columns = False

    message_types: list[str] = setting("Read only messages with these `MsgType`s, such as `8`. By default, all.", [])

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        refuse_if_large(path, request)
        # Lengths and checksums count bytes, and in Latin-1 a character is a byte.
        text = path.read_bytes().decode("latin-1")
        if not _HEADER.search(text):
            raise Stop(f'{request.name} holds no FIX message. Each begins "8=FIX", a separator and "9=".')
        messages = self._messages(text)
        while batch := list(islice(messages, BATCH)):
            yield self._records(batch, request)

    def _messages(self, text: str) -> Iterator[_Message]:
        """Messages that share a line take the numbers after it, so that each has its own."""
        line, number, counted = 1, 0, 0
        ending = "\n" if "\n" in text else "\r"
        for start, tags, values, fault in _frames(text):
            line += text.count(ending, counted, start)
            number, counted = max(number + 1, line), start
            if self.message_types and "35" in tags and values[tags.index("35")] not in self.message_types:
                continue
            try:
                yield _Message(number, tags, self._decoded(tags, values), fault)
            except UnicodeError:
                yield _Message(number, fault=f"The message is not {self.encoding} text. Set encoding.")

    def _decoded(self, tags: tuple[str, ...], values: list[str]) -> list[str]:
        if "".join(values).isascii():
            return values
        data = LENGTH_OF_DATA.values()
        return [
            value.encode("latin-1").decode(self.encoding, "backslashreplace" if tag in data else "strict")
            for tag, value in zip(tags, values, strict=True)
        ]

    def _records(self, messages: list[_Message], request: ParseRequest) -> pl.DataFrame:
        """Messages with the same tags are laid out once."""
        shapes: dict[tuple[str, ...], list[_Message]] = defaultdict(list)
        for message in messages:
            shapes[message.tags].append(message)
        columns: dict[str, list[str | None]] = {}
        ordered: list[_Message] = []
        for tags, alike in shapes.items():
            values, blank = list(zip(*(message.values for message in alike), strict=True)), [""] * len(alike)
            if len({*columns, *tags}) > MOST_TAGS:
                raise Stop(f"{request.name} has over {MOST_TAGS} different tags, which is the limit.")
            for tag, slots in layout(tags).items():
                column = columns.setdefault(tag, [])
                column += [None] * (len(ordered) - len(column))
                members = [blank if at is None else values[at] for at in slots]
                column += map(self.set_delimiter.join, zip(*members, strict=True)) if slots[1:] else members[0]
            ordered += alike
        fields: dict[str, pl.Series] = {}
        read = request.folded_names
        for tag, column in columns.items():
            texts = pl.Series(column + [None] * (len(ordered) - len(column)), dtype=pl.String).replace("", None)
            name, *others = names_of(tag)
            fields |= {name: texts} | {other: texts for other in (*others, tag) if fold(other) in read}
        lines = pl.Series(LINE, [message.line for message in ordered], pl.UInt32)
        faults = pl.Series(FAULT, [message.fault for message in ordered], pl.String)
        return (
            pl.DataFrame({**fields, LINE: lines, FAULT: faults}).with_columns(request.parsed_numbers(fields)).sort(LINE)
        )


def _frames(text: str) -> Iterator[tuple[int, tuple[str, ...], list[str], str | None]]:
    """Each message's start, tags, values and fault. Other text, such as a log's time stamps, is passed over."""
    at = 0
    while True:
        header = _HEADER.search(text, at)
        if fragment := _FRAGMENT.search(text, at, header.start() if header else len(text)):
            is_cut = header is None and fragment[0] == "8=FIX" and not _CHECKSUM.search(text, fragment.end())
            yield fragment.start(), (), [], _CUT_OFF if is_cut else "The message does not begin with tags 8 and 9."
        elif header is None and _BEGINNING.search(text, at):
            yield len(text), (), [], _CUT_OFF
        if header is None:
            return
        if checksum := _checksum_of(header, text):
            yield header.start(), *_fields(text[header.start() : checksum.end()], header[1])
            at = checksum.end()
            continue
        following = _HEADER.search(text, header.end())
        checksum = _CHECKSUM.search(text, header.end(), following.start() if following else len(text))
        is_cut = not following and not checksum
        yield header.start(), (), [], _CUT_OFF if is_cut else f"The message is not the {header[2]} bytes that it says."
        at = checksum.end() if checksum else following.start() if following else len(text)


def _checksum_of(header: re.Match[str], text: str) -> re.Match[str] | None:
    """The last field, if it is where the message's length says."""
    separator, length = header[1], int(header[2])
    end = header.end() + length
    if separator == "^A":
        following = text.find("^A9=", header.end())
        last = text.find("^A10=", header.end(), following if following >= 0 else None) + 2
        end = last if last - text.count("^A", header.end(), last) == end else 0
    return _CHECKSUM.match(text, end) if text.endswith(separator, 0, end) else None


def _fields(message: str, separator: str) -> tuple[tuple[str, ...], list[str], str | None]:
    parts = _FIELD[separator].split(separator + message)
    tags, values = tuple(parts[1::2]), parts[2::2]
    if not LENGTH_OF_DATA.keys().isdisjoint(tags):
        tags, values = _with_data_whole(tags, values, separator)
    # A log that shows SOH as a pipe may have been summed before the change or after it.
    written = sum(message[:-6].encode("latin-1"))
    as_sent = written - (len(tags) - 1) * (sum(separator.encode()) - 1)
    if tags[-1] != "10" or int(message[-3:]) not in (written % 256, as_sent % 256):
        return (), [], f"The message's checksum is {message[-3:]}, and its bytes add up to {as_sent % 256:03}."
    if separator == "\x01" and message.count(separator) != len(tags) - 1 and LENGTH_OF_DATA.keys().isdisjoint(tags):
        return (), [], "The message has a field with no tag."
    return tags, values, None


def _with_data_whole(tags: tuple[str, ...], values: list[str], separator: str) -> tuple[tuple[str, ...], list[str]]:
    kept: list[str] = []
    whole: list[list[str]] = []
    lacking = 0
    for tag, value in zip(tags, values, strict=True):
        if lacking > 0:
            whole[-1].append(f"{separator}{tag}={value}")
            lacking -= len(tag) + len(value) + 2
            continue
        if kept and LENGTH_OF_DATA.get(kept[-1]) == tag and re.fullmatch("[0-9]{1,9}", whole[-1][0]):
            lacking = int(whole[-1][0]) - len(value)
        kept.append(tag)
        whole.append([value])
    return tuple(kept), ["".join(pieces) for pieces in whole]
