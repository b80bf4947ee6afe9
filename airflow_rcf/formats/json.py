"""JSON and JSON Lines."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

import polars as pl

from airflow_rcf.expressions.fields import Fields
from airflow_rcf.formats.contract import BATCH, FAULT, LINE, CutOff, ParseRequest, Writer
from airflow_rcf.formats.json_decoding import CLASH, UNREADABLE, decode, decode_marking_clashes, take_clash
from airflow_rcf.formats.json_text import json_object, json_value
from airflow_rcf.formats.nested import DEEPEST, Numeral, members
from airflow_rcf.formats.text import LARGEST, TextParser, refuse_if_large
from airflow_rcf.formats.tree import Ancestors, TreeParser
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.gc_pause import no_collection
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import fold


@dataclass
class _Found:
    """The records met so far, and what is known of where they were looked for."""

    objects: list[Any] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    owners: list[int] = field(default_factory=list)
    lineages: list[Ancestors] = field(default_factory=list)
    faults: dict[int, str] = field(default_factory=dict)
    paths: set[tuple[str, ...]] = field(default_factory=set)
    has_place: bool = False

    def add(self, objects: list[Any], ancestors: Ancestors) -> None:
        self.objects += objects
        self.owners += [len(self.lineages)] * len(objects)
        self.lineages.append(ancestors)


class JsonParser(TreeParser, TextParser):
    """A JSON document, or JSON Lines."""

    label = "Json"
    aliases: ClassVar[tuple[str, ...]] = ("JsonLines",)

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        with self.open(path, request) as text:
            lines = iter(partial(text.readline, LARGEST), "")
            opening = _opening(lines)
            if _is_json_lines([line for line in opening if line.strip()]):
                yield from self._read_lines(chain(opening, lines), request)
                return
            refuse_if_large(path, request)
            with no_collection():
                # The objects are gone by the time the collector is back, so it never has to look through them.
                batches = list(self._read_document("".join(opening) + text.read(), request))
        yield from batches

    def _read_document(self, text: str, request: ParseRequest) -> Iterator[pl.DataFrame]:
        document, is_marked = _decode_document(text, request)
        del text
        found = _Found()
        self._search(document, self.steps, (), (), found, request)
        self._require_place(found, request)
        if is_marked:
            found.faults = {at: clash for at, record in enumerate(found.objects) if (clash := take_clash(record))}
        if not self.steps and isinstance(document, dict):
            _warn_of_wrapper(document, request)
        if not found.lineages:
            request.warn(self.quiet_day(request))
        found.lines = list(range(1, len(found.objects) + 1))
        yield from self._batches(found, request)

    def _read_lines(self, lines: Iterable[str], request: ParseRequest) -> Iterator[pl.DataFrame]:
        found, steps = _Found(), self.steps
        for number, line in enumerate(lines, 1):
            try:
                document, is_marked = decode_marking_clashes(line)
                fault = take_clash(document) if is_marked else None
            except UNREADABLE as error:
                if not line.strip():
                    continue
                fault = f"The line is not JSON: {_cause(error)}."
            if fault:
                found.faults[len(found.objects)] = fault
                found.add([{}], ())
            else:
                self._search(document, steps, (), (), found, request)
            found.lines += [number] * (len(found.objects) - len(found.lines))
            if len(found.objects) >= BATCH:
                yield from self._batches(found, request)
                found = _Found(paths=found.paths, has_place=found.has_place)
        yield from self._batches(found, request)
        self._require_place(found, request)

    def _search(
        self,
        value: Any,
        steps: tuple[str, ...],
        path: tuple[str, ...],
        above: Ancestors,
        found: _Found,
        request: ParseRequest,
    ) -> None:
        if not steps or tuple(map(fold, path[-len(steps) :])) == steps:
            found.has_place = True
            found.add(value if isinstance(value, list) else [] if value is None else [value], above)
            return
        if len(path) > DEEPEST:
            raise Stop(f"{request.name} is nested over {DEEPEST} levels deep.")
        if not value and (not path or fold(path[-1]) in steps):
            found.has_place = True
        for member in members(value):
            if isinstance(member, dict):
                if CLASH in member:
                    raise Stop(f"{request.name}: {take_clash(member)}")
                found.paths.add(path)
                lineage = (*above, (path[-1] if path else "", member))
                for key, inner in member.items():
                    if isinstance(inner, dict | list) or fold(key) in steps:
                        self._search(inner, steps, (*path, key), lineage, found, request)

    def _require_place(self, found: _Found, request: ParseRequest) -> None:
        if not found.has_place:
            raise self.no_records(["/".join(path) for path in sorted(found.paths)[:1000] if path], request)

    def _batches(self, found: _Found, request: ParseRequest) -> Iterator[pl.DataFrame]:
        inherited = self.inherited(found.lineages, found.owners, request) if self.ancestor_fields else None
        for start in range(0, len(found.objects), BATCH):
            objects = found.objects[start : start + BATCH]
            faults = list(map(found.faults.get, range(start, start + len(objects))))
            kinds = set(map(type, objects))
            if dict in kinds and len(kinds) > 1:
                faults = [
                    fault if isinstance(item, dict) else "The record is not a JSON object, as the others are."
                    for item, fault in zip(objects, faults, strict=True)
                ]
                objects = [item if isinstance(item, dict) else {} for item in objects]
            records = self.flatten(objects, request.name)
            records = records.with_columns(request.parsed_numbers(_numerals(objects, records.columns, request)))
            if inherited is not None:
                records = self.attach(records, inherited.slice(start, BATCH), request)
            lines = pl.Series(LINE, found.lines[start : start + BATCH], pl.UInt32)
            yield records.with_columns(lines, pl.Series(FAULT, faults, pl.String))


def _numerals(objects: list[Any], names: list[str], request: ParseRequest) -> dict[str, pl.Series]:
    """Of the fields that are read, the values that are JSON numbers with a fraction."""
    numerals, read = {}, request.folded_names
    for name in names:
        if fold(name) not in read:
            continue
        values = objects
        for key in name.split("."):
            values = [value.get(key) if type(value) is dict else None for value in values]
        if Numeral in map(type, values):
            numerals[name] = pl.Series([value if type(value) is Numeral else None for value in values], dtype=pl.String)
    return numerals


def _opening(lines: Iterator[str]) -> list[str]:
    """The lines up to the second that is not blank."""
    opening, filled = [], 0
    while filled < 2 and (line := next(lines, "")):
        opening.append(line)
        filled += not line.isspace()
    return opening


def _is_json_lines(lines: list[str]) -> bool:
    """A first line that is damaged does not make the file one document."""
    if len(lines) < 2:
        return False
    is_open = lines[0].rstrip().endswith(("[", "{", ",", ":"))
    return _is_whole(lines[0]) or (not is_open and lines[1].startswith("{") and _is_whole(lines[1]))


def _is_whole(line: str) -> bool:
    try:
        return isinstance(decode(line), dict | list)
    except UNREADABLE:
        return False


def _decode_document(text: str, request: ParseRequest) -> tuple[Any, bool]:
    if not text or text.isspace():
        raise Stop(f"{request.name} is empty.")
    if not re.match(r"\s*[\[{]", text):
        raise Stop(f"{request.name} is not JSON records: it does not begin with [ or {{.")
    try:
        return decode_marking_clashes(text)
    except UNREADABLE as error:
        if "truncated" in str(error):
            raise CutOff(f"{request.name} is cut off: its JSON is never closed.") from None
        byte = re.search(r"\(byte (\d+)\)", str(error))
        line = text.encode().count(b"\n", 0, int(byte[1])) + 1 if byte else 1
        raise Stop(f"{request.name}:{line}: this is not JSON: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return f"it is nested over {DEEPEST} levels deep"
    return str(error).removeprefix("JSON is malformed: ")


def _warn_of_wrapper(document: dict[str, Any], request: ParseRequest) -> None:
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            request.warn(f'{request.name} was read as one record. If its records are in "{key}", set recordPath.')
            return


class JsonWriter(Writer):
    """An array of objects. Text stays text, computed numbers are exact numbers, and an empty value is null."""

    label = "Json"
    suffix = ".json"

    pretty_print: bool = setting("Indent the file.", False)

    def write(self, batches: Iterable[Fields], names: Sequence[str], out: BinaryIO) -> None:
        indent = "  " if self.pretty_print else None
        before = "[\n"
        for records in batches:
            if len(records):
                values = ((name, records[name].data) for name in names)
                members = ((name, json_value(pl.lit(data), data.dtype).fill_null("null")) for name, data in values)
                objects = pl.select(pl.repeat(indent or "", len(records)) + json_object(members, indent)).to_series()
                out.write((before + objects.str.join(",\n").item()).encode())
                before = ",\n"
        out.write(b"[]\n" if before == "[\n" else b"\n]\n")
