"""Excel workbooks, read by calamine."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from functools import partial
from itertools import islice
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any

import polars as pl

from airflow_rcf.expressions.fields import PARSED_NUMBER, find_field
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.formats.archives import DAMAGED, allowance, too_large
from airflow_rcf.formats.contract import BATCH, EXTRA, FAULT, LINE, ParseRequest
from airflow_rcf.formats.header import Header, no_header
from airflow_rcf.formats.table import WIDTH, TableParser
from airflow_rcf.settings.errors import RcfError, Stop, quoted
from airflow_rcf.settings.gc_pause import no_collection
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import fold

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

MOST_CELLS = 100_000_000
_XLSX, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_DECLARED_END = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"')
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,9})"[^<>/]*><[^/]')


class ExcelParser(TableParser):
    """A sheet of an `.xlsx` or `.xls` workbook."""

    label = "Excel"

    selected_by = ("sheet_name",)

    sheet_name: str | None = setting(
        "The sheet. By default, the first of those not hidden that shows most of the columns that are read.",
        None,
        published=True,
    )

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        with _as_workbook(request.name):
            _check(path, request.name)
            sheet = self._sheet(path, request)
            request = replace(request, name=f"{request.name}[{sheet.name}]")
            top, header = self._top(sheet, request)
            if header is None:
                raise no_header(request)
            rows = islice(sheet.iter_rows(preserve_errors=True, empty_as_none=True), header.line, None)
        yield from self.records(top, header, _grids(rows, header, request), request)

    def _top(self, sheet: "CalamineSheet", request: ParseRequest) -> tuple[list[list[str]], Header | None]:
        """Calamine leaves out the empty columns on the left, which `globalCells` count."""
        if sheet.start is None:
            return [], None
        rows: Iterator[Sequence[Any]] = islice(sheet.iter_rows(preserve_errors=True), self.top_rows)
        top = [[_text(cell) or "" for cell in row] for row in rows]
        return [[""] * sheet.start[1] + row for row in top], self.header(top, request)

    def _sheet(self, path: Path, request: ParseRequest) -> "CalamineSheet":
        from python_calamine import CalamineWorkbook, SheetVisibleEnum

        # Given a path, calamine would trust its extension.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            load = partial(book.get_sheet_by_name, load_merged_cells=False)
            shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            if name := find_field(self.sheet_name, book.sheet_names) if self.sheet_name else None:
                return load(name)
            if self.sheet_name or not shown:
                raise Stop(
                    f'{request.name} has no sheet "{self.sheet_name or ""}". '
                    f"Set sheetName to one of {quoted(book.sheet_names)}."
                )
            if len(shown) == 1:
                return load(shown[0])
            sheet = max(map(load, shown), key=lambda sheet: self._names_shown(sheet, request))
            others = quoted(name for name in shown if name != sheet.name)
            request.warn(f'{request.name}: the sheet "{sheet.name}" was read, and not {others}. Set sheetName.')
            return sheet

    def _names_shown(self, sheet: "CalamineSheet", request: ParseRequest) -> int:
        try:
            header = self._top(sheet, request)[1]
        except Stop:
            return -1
        return len(request.folded_names.intersection(map(fold, header.cells))) if header else -1


@contextmanager
def _as_workbook(name: str) -> Iterator[None]:
    from python_calamine import CalamineError, PasswordError

    try:
        yield
    except RcfError:
        raise
    except PasswordError:
        raise Stop(f"{name} is protected by a password. Have it sent without one.") from None
    except BaseException as error:
        # A Rust panic is not an `Exception`, and its class cannot be imported.
        if not isinstance(error, (CalamineError, OSError, *DAMAGED)) and "Panic" not in str(type(error)):
            raise
        raise Stop(f"{name} is not an Excel workbook, or is damaged or cut off ({error}).") from None


def _check(path: Path, name: str) -> None:
    with path.open("rb") as file:
        start = file.read(2048)
    if not start.startswith((_XLSX, _XLS)):
        raise Stop(f"{name} is not an Excel workbook: {_what_it_is(start)}.")
    if start.startswith(_XLS):
        return
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise Stop(f"{name} is not an Excel workbook of a kind that is read (.xlsx or .xls).")
        if sum(part.file_size for part in parts) > allowance(path):
            raise too_large(name)
        for part in parts:
            if re.search(r"worksheets/[^/]+$", part.filename) and _area(archive, part) > MOST_CELLS:
                raise Stop(
                    f"{name} has a sheet that spans over {MOST_CELLS:,} cells, which is the limit. "
                    "Is there a stray value far from the table?"
                )


def _what_it_is(start: bytes) -> str:
    if not start.strip():
        return "it is empty"
    if re.search(rb"(?i)<(html|table|!doctype html)", start) and b"<Workbook" not in start:
        return "it is HTML"
    if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        return "it is XML"
    if start.startswith(b"%PDF"):
        return "it is a PDF"
    return 'if it is delimited text, as it may be, set parserType to "Csv"'


def _area(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> int:
    """Calamine sets memory aside for every cell up to the furthest filled one, and ends the process if it cannot."""

    def area(cells: Sequence[tuple[bytes, bytes]]) -> tuple[int, int]:
        letters = max({column for column, _ in cells}, key=lambda column: (len(column), column), default=b"")
        columns = sum((letter - ord("@")) * 26**power for power, letter in enumerate(reversed(letters)))
        return columns, max((int(row) for _, row in cells), default=0)

    with archive.open(part) as sheet:
        block = sheet.read(1 << 16)
        columns, rows = area(_DECLARED_END.findall(block))
        if 0 < columns * rows <= MOST_CELLS:
            return columns * rows
        columns = rows = 0
        while block:
            across, down = area(_FILLED_CELL.findall(block))
            columns, rows = max(columns, across), max(rows, down)
            more = sheet.read(1 << 22)
            block = more and block[-200:] + more
    return columns * rows


def _grids(rows: Iterator[list[Any]], header: Header, request: ParseRequest) -> Iterator[pl.DataFrame]:
    width, line, read = len(header.cells), header.line + 1, request.folded_names
    while columns := _next_columns(rows):
        height = len(columns[0])
        columns += [[None] * height] * (width - len(columns))
        grid: dict[str, pl.Series] = {}
        extents, extras = [pl.lit(width)], []
        for at, cells in enumerate(columns):
            kinds = set(map(type, cells)) - {NoneType}
            texts = _texts(cells, kinds)
            if at >= width:
                extents += [pl.when(texts.str.strip_chars() != "").then(at + 1)] if kinds else []
                extras.append(texts.fill_null(""))
                continue
            grid[str(at)] = texts
            if float in kinds and fold(header.cells[at]) in read:
                numerals = texts if kinds == {float} else texts.set(pl.Series([type(c) is str for c in cells]), None)
                grid[f"{PARSED_NUMBER}{at}"] = numerals.cast(NUMBER, strict=False)
        if extents[1:]:
            grid[EXTRA] = pl.select(
                pl.concat_str(extras, separator=",").str.strip_chars_end(", ").replace("", None)
            ).to_series()
        yield pl.DataFrame(grid).with_columns(
            pl.int_range(line, line + height, dtype=pl.UInt32).alias(LINE),
            pl.max_horizontal(extents).cast(pl.UInt32).alias(WIDTH),
            pl.lit(None, pl.String).alias(FAULT),
        )
        line += height


def _next_columns(rows: Iterator[list[Any]]) -> list[Sequence[Any]]:
    with no_collection():
        return list(zip(*islice(rows, BATCH), strict=True))


def _texts(cells: Sequence[Any], kinds: set[type]) -> pl.Series:
    if kinds == {date}:
        return pl.Series(cells, dtype=pl.Date).cast(pl.String)
    if kinds == {float}:
        # The shortest spelling is right unless it has more than Excel's digits.
        texts = pl.Series(cells, dtype=pl.Float64).cast(pl.String).str.strip_suffix(".0")
        odd = ((texts.str.len_bytes() > 15) | texts.str.contains("e|^-0$")).arg_true()
        return texts.scatter(odd, [_text(cells[at]) for at in odd]) if len(odd) else texts
    texts = pl.Series(cells if kinds == {str} else list(map(_text, cells)), dtype=pl.String)
    return texts.set(texts == "", None)


def _text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        return format(Decimal(f"{cell or 0:.15g}"), "f")
    return cell.isoformat() if isinstance(cell, date | time) else str(getattr(cell, "value", cell))
