"""Fixed-width text, with several kinds of row."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import polars as pl

from airflow_rcf.expressions.errors import complain, first_of
from airflow_rcf.expressions.fields import column, find_field
from airflow_rcf.formats.contract import FAULT, LINE, CutOff, ParseRequest
from airflow_rcf.formats.header import missing_columns
from airflow_rcf.formats.row_specs import LONGEST_LINE, RowSpec
from airflow_rcf.formats.text import TextParser
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold

BLOCK_CHARACTERS = 8 << 20
ROW_TYPE = "RowType"
_TEXT, _KIND, _IS_EDGE, _IS_OPEN, _SOURCE = "rcf:text", "rcf:kind", "rcf:edge", "rcf:open", "rcf:source"


class FixedWidthParser(TextParser):
    """Text whose fields are known by their positions."""

    label = "FixedWidth"

    fixed_width_row_specs: list[RowSpec] = setting(
        "The kinds of row. A line is of the first that it matches.", also=("rowSpecs",), published=True, min_length=1
    )
    record_length: int | None = setting(
        "The length of every row. It is needed when there are no line breaks; a row of another length fails.",
        None,
        ge=1,
        le=LONGEST_LINE,
    )
    skip_rows: int = setting("How many lines at the start are titles.", 0, ge=0)
    footer_rows: int = setting("How many filled rows at the end are not records.", 0, ge=0)

    def check(self, validation: Validation) -> None:
        for spec in self.fixed_width_row_specs:
            for item in spec.row_item_specs:
                if item.from_global and not self._sources(item.reference):
                    validation.error(item.place(), f'No global row has a field "{item.reference}".')

    def _sources(self, name: str) -> dict[int, str]:
        """The global rows that have this field, and how each spells it."""
        return {
            kind: item.reference
            for kind, spec in enumerate(self.fixed_width_row_specs)
            for item in spec.own_items
            if (spec.is_global or spec.trailer) and fold(item.reference) == fold(name)
        }

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        specs = dict(enumerate(self.fixed_width_row_specs))
        kinds = {kind: spec for kind, spec in specs.items() if spec.is_record}
        names = list(dict.fromkeys(item.reference for spec in kinds.values() for item in spec.row_item_specs))
        if missing := [name for name in request.required if not find_field(name, [*names, ROW_TYPE])]:
            raise Stop(f"{request.name}: in fixedWidthRowSpecs, {missing_columns(missing, names)}")
        has_type = not find_field(ROW_TYPE, names) and (len(kinds) > 1 or fold(ROW_TYPE) in request.folded_names)
        numbers = {item.reference for spec in specs.values() for item in spec.own_items if item.is_number}
        shared = self._global_rows(path, request)
        empty = pl.DataFrame(schema=dict.fromkeys(names, pl.String) | {LINE: pl.UInt32, FAULT: pl.String})
        shortest: dict[int, int] = {}
        last = 0
        for lines in self._lines(path, request):
            parts = [empty, _unmatched(lines)]
            for kind, spec in kinds.items():
                own = lines.filter(pl.col(_KIND) == kind)
                part = self._inherit(self._cut(own, spec, _cut_off(own, spec, kind, shortest)), spec, shared)
                parts.append(part.with_columns(pl.lit(spec.reference).alias(ROW_TYPE)) if has_type else part)
            records = pl.concat(parts, how="diagonal")
            records = records if records[LINE].is_sorted() else records.sort(LINE)
            last = records[LINE][-1] if records.height else last
            yield records.with_columns(
                request.parsed_numbers({name: records[name] for name in names if name in numbers})
            )
        ends = {specs[kind].reference: rows[LINE] for kind, rows in shared.items() if specs[kind].trailer}
        if ends and not any((lines > last).any() for lines in ends.values()):
            raise CutOff(f'{request.name} is cut off: it does not close with a "{list(ends)[-1]}" row.')

    def _global_rows(self, path: Path, request: ParseRequest) -> dict[int, pl.DataFrame]:
        """They take a pass of their own, since a trailer comes after the rows that use it."""
        specs = {kind: spec for kind, spec in enumerate(self.fixed_width_row_specs) if spec.is_global or spec.trailer}
        if not specs:
            return {}
        found = [lines.filter(pl.col(_KIND).is_in(list(specs))) for lines in self._lines(path, request)]
        return {kind: self._cut(pl.concat(found).filter(pl.col(_KIND) == kind), spec) for kind, spec in specs.items()}

    def _cut(self, lines: pl.DataFrame, spec: RowSpec, fault: pl.Series | None = None) -> pl.DataFrame:
        lengths = lines[_TEXT].str.len_chars()
        if self.record_length:
            why = f" characters, and recordLength is {self.record_length}."
            fault = first_of(fault, complain(lengths != self.record_length, "The row has ", lengths, why))
        fields = {}
        for item in spec.own_items:
            fields[item.reference], errors = item.cut(lines[_TEXT], lengths)
            fault = first_of(fault, errors)
        return pl.DataFrame(fields | {LINE: lines[LINE]}).with_columns(pl.lit(fault, pl.String).alias(FAULT))

    def _inherit(self, records: pl.DataFrame, spec: RowSpec, shared: dict[int, pl.DataFrame]) -> pl.DataFrame:
        for name in (item.reference for item in spec.row_item_specs if item.from_global):
            sources = self._sources(name)
            is_trailer = all(self.fixed_width_row_specs[kind].trailer for kind in sources)
            values = pl.concat(
                shared[kind].select(
                    LINE,
                    column(decimal_style).alias(name),
                    pl.format("Line {}: {}", LINE, FAULT).fill_null("").alias(_SOURCE),
                )
                for kind, decimal_style in sources.items()
            )
            joined = records.join_asof(values.sort(LINE), on=LINE, strategy="forward" if is_trailer else "backward")
            absent = f"No row {'below' if is_trailer else 'above'} this one gives {name}."
            fault = pl.coalesce(FAULT, pl.col(_SOURCE).fill_null(absent).replace("", None))
            records = joined.with_columns(fault).drop(_SOURCE)
        return records

    def _lines(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        """The lines that are neither blank, titles nor footers, each with the position of the spec that it matches."""
        with self.open(path, request) as text:
            is_first = True
            for lines, is_end in self._holding_back_end(self._numbered(text, request.name)):
                if is_first and is_end:
                    self._require_lines(lines, request.name)
                lines = lines.head(max(lines.height - self.footer_rows, 0)) if is_end else lines
                kinds = [
                    pl.when(spec.identifier_spec.matches(lines[_TEXT]) if spec.identifier_spec else True).then(kind)
                    for kind, spec in enumerate(self.fixed_width_row_specs)
                ]
                at = pl.int_range(pl.len())
                is_edge = ((at == 0) & is_first) | ((at == lines.height - 1) & is_end)
                yield lines.with_columns(pl.coalesce(kinds).alias(_KIND), is_edge.alias(_IS_EDGE))
                is_first = False

    def _require_lines(self, lines: pl.DataFrame, name: str) -> None:
        if not lines.height and not self.skip_rows:
            raise Stop(f"{name} is empty.")
        extent = max(spec.extent for spec in self.fixed_width_row_specs)
        if lines.height == 1 and not self.record_length and len(lines[_TEXT][0].rstrip()) >= 2 * extent:
            raise Stop(f"{name} is one long line, which may be several rows with no line breaks. Set recordLength.")

    def _holding_back_end(self, blocks: Iterable[pl.DataFrame]) -> Iterator[tuple[pl.DataFrame, bool]]:
        waiting, held = None, self.footer_rows + 1
        for lines in blocks:
            if waiting is not None and lines.height >= held and waiting.height:
                yield waiting, False
                waiting = None
            waiting = lines if waiting is None else pl.concat([waiting, lines])
        assert waiting is not None
        yield waiting, True

    def _numbered(self, text: TextIO, name: str) -> Iterator[pl.DataFrame]:
        number = 1
        for block, is_open in self._blocks(text, name):
            rows = pl.Series(_TEXT, [block]).str.split("\n").explode(empty_as_null=False)
            rows = rows if is_open else rows.head(-1)
            line = pl.int_range(number, number + len(rows), dtype=pl.UInt32)
            lines = rows.to_frame().with_columns(
                line.alias(LINE), ((line == number + len(rows) - 1) & is_open).alias(_IS_OPEN)
            )
            yield lines.filter(pl.col(LINE) > self.skip_rows, pl.col(_TEXT).str.contains(r"[^\s\x00\x1a]"))
            number += len(rows)

    def _blocks(self, text: TextIO, name: str) -> Iterator[tuple[str, bool]]:
        """Whole lines that end in a line feed, and whether the last lacks its own."""
        block = text.read(max(BLOCK_CHARACTERS, 2 * (self.record_length or 0)))
        if self.record_length and not re.search(r"[\r\n][^\r\n\x1a]", block):
            yield from self._unbroken_blocks(block, text, self.record_length)
            return
        while True:
            rest = text.readline(LONGEST_LINE)
            if len(rest) == LONGEST_LINE:
                raise Stop(
                    f"{name} has a line of over a million characters. If it has no line breaks, set recordLength."
                )
            block = (block + rest).removesuffix("\x1a")
            block = block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block
            yield block, not block.endswith("\n")
            block = text.read(BLOCK_CHARACTERS)
            if not block:
                return

    @staticmethod
    def _unbroken_blocks(block: str, text: TextIO, length: int) -> Iterator[tuple[str, bool]]:
        while True:
            block = (block + text.read(-len(block) % length)).rstrip("\r\n\x1a")
            yield "".join(block[at : at + length] + "\n" for at in range(0, len(block), length)), False
            block = text.read(BLOCK_CHARACTERS)
            if not block:
                return


def _unmatched(lines: pl.DataFrame) -> pl.DataFrame:
    """A first or last line that matches nothing is taken for a header or trailer."""
    strays = lines.filter(pl.col(_KIND).is_null() & ~pl.col(_IS_EDGE))
    fault = 'The line matches none of the fixedWidthRowSpecs: "' + pl.col(_TEXT).str.head(200) + '".'
    return strays.select(LINE, fault.alias(FAULT))


def _cut_off(lines: pl.DataFrame, spec: RowSpec, kind: int, shortest: dict[int, int]) -> pl.Series | None:
    """A last line with no line end is cut if it stops within its fields, and earlier than any other of its kind."""
    lengths = lines[_TEXT].str.len_chars()
    closed = lengths.filter(~lines[_IS_OPEN])
    if len(closed):
        shortest[kind] = min(shortest.get(kind, LONGEST_LINE), closed.bottom_k(1)[0])
    last_start = max((item.start_pos or 0 for item in spec.own_items), default=0)
    enough = min(spec.extent, shortest.get(kind, last_start))
    return complain(lines[_IS_OPEN] & (lengths < enough), "The file ends in the middle of this row.")
