"""Delimited text. Polars reads each block that is provably clean, and the `csv` module reads the others."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, BinaryIO, TextIO

import polars as pl
from pydantic import AfterValidator

from airflow_rcf.expressions.fields import DECIMAL_STYLE, Fields
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.formats.contract import EXTRA, FAULT, LINE, ParseRequest, Writer
from airflow_rcf.formats.header import Header, missing_columns, no_header
from airflow_rcf.formats.table import WIDTH, TableParser, grid_schema
from airflow_rcf.formats.text import TextParser, write_lines
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting

BLOCK_CHARACTERS = 8 << 20
_LONGEST_LINE = 16 << 20
_MOST_REREAD = 2_000_000
_USUAL = ",;|\t"
_NAMED = {"comma": ",", "semicolon": ";", "pipe": "|", "tab": "\t", "\\t": "\t"}
_SUSPECT = pl.lit(DecimalStyle.SUSPECT, pl.UInt8)
_UNBALANCED = "A quoted cell is not closed, or has text after its closing quote."
_FORMULA = r"^(?:\s*[=+@-]|[\t\r])"
_HARMLESS = r"^ *[+-] *(?:[$€£¥]?[0-9.,]+(?:[eE][+-]?[0-9]+)?%?)? *$"
_CUT_SHORT = "The file ends in the middle of this row."


def _one_character(delimiter: str) -> str:
    delimiter = _NAMED.get(delimiter.lower(), delimiter)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise ValueError("give one character, or Comma, Semicolon, Pipe or Tab")
    return delimiter


Delimiter = Annotated[str, AfterValidator(_one_character)]


class CsvParser(TableParser, TextParser):
    """Delimited text with a header row."""

    label = "Csv"

    delimiter: Delimiter | None = setting(
        "The separator. By default, whichever of `,` `;` `|` and tab shows the columns that are read.",
        None,
        published=True,
    )

    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        with self.open(path, request) as text:
            lines = _Lines(text, request.name)
            delimiter, top, header = self._find_header(lines, request)
            for records in self.records(top, header, _grids(lines, delimiter, header, request), request):
                yield records.with_columns(_SUSPECT.alias(DECIMAL_STYLE)) if delimiter == ";" else records

    def _find_header(self, lines: "_Lines", request: ParseRequest) -> tuple[str, list[list[str]], Header]:
        """Leaves `lines` at the row after the header."""
        readings, top = [], "".join(islice(lines, self.top_rows))
        for delimiter in self.delimiter or sorted(_USUAL, key=top.count, reverse=True):
            lines.at = 0
            rows = [cells for cells, _ in islice(lines.rows(delimiter), self.top_rows)]
            if header := self.header(rows, request):
                readings.append((delimiter, rows, header))
                if header.line and header.likelihood[0] == len(request.folded_names) > 1:
                    break
        lines.at = 0
        if not readings:
            raise no_header(request)
        delimiter, rows, header = max(readings, key=lambda one: (one[2].likelihood, -_USUAL.find(one[0])))
        if len(header.cells) == 1 and len(request.required) > 1 and not header.likelihood[0]:
            raise Stop(
                f"{request.name}:{header.line}: {missing_columns(request.required, header.cells)} "
                "No separator was found in that row: check delimiter."
            )
        list(islice(lines.rows(delimiter), header.line))
        return delimiter, rows, header


class CsvWriter(Writer):
    """Delimited text, in UTF-8, quoted only where it must be."""

    label = "Csv"
    suffix = ".csv"

    delimiter: Delimiter = setting("The separator.", ",", published=True)
    include_headers: bool = setting("Begin with a row of field names.", True)
    escape_formulas: bool = setting(
        "Put `'` before a cell that a spreadsheet would run as a formula. Turn it off for machine feeds.", True
    )

    def write(self, batches: Iterable[Fields], names: Sequence[str], out: BinaryIO) -> None:
        if self.include_headers and names:
            self._write_rows([pl.Series([name]) for name in names], out)
        for records in batches:
            self._write_rows([records[name].text for name in names], out)

    def _write_rows(self, columns: list[pl.Series], out: BinaryIO) -> None:
        cells = [self._cell(texts) for texts in columns]
        if len(cells) == 1:
            cells = [cells[0].fill_null('""')]  # A blank line would not be a record.
        if cells:
            write_lines(pl.concat_str([cell.fill_null("") for cell in cells], separator=self.delimiter), out)

    def _cell(self, texts: pl.Series) -> pl.Expr:
        if self.escape_formulas and (is_formula := texts.str.contains(_FORMULA)).any():
            texts = ("'" + texts).zip_with(is_formula & ~texts.str.contains(_HARMLESS), texts)
        is_quoted = texts.str.contains_any([self.delimiter, '"', "\r", "\n"])
        if is_quoted.any():
            texts = ('"' + texts.str.replace_all('"', '""', literal=True) + '"').zip_with(is_quoted, texts)
        return pl.lit(texts)


class _Lines:
    """A file's lines, which can be gone back over when a quote turns out never to close."""

    def __init__(self, text: TextIO, name: str) -> None:
        self._text, self._name = text, name
        self._lines: list[str] = []
        self.at = self._reread = 0

    def __iter__(self) -> Iterator[str]:
        while self.at < len(self._lines) or self._read_line():
            self.at += 1
            yield self._lines[self.at - 1]

    def _read_line(self) -> bool:
        if line := self._next_line():
            self._lines.append(line)
        return bool(line)

    def _next_line(self) -> str:
        line = self._text.readline(_LONGEST_LINE)
        if len(line) == _LONGEST_LINE:
            raise Stop(f"{self._name} has a line of over {_LONGEST_LINE >> 20} million characters. Is it really a CSV?")
        return line

    def rows(self, delimiter: str, until: int | None = None) -> Iterator[tuple[list[str], str | None]]:
        """Each row's cells and fault, to the end of the file or of the row that holds line `until`."""
        reader = csv.reader(self, delimiter=delimiter, strict=True)
        while until is None or self.at < until:
            start = self.at
            try:
                yield next(reader), None
            except StopIteration:
                return
            except csv.Error as error:
                self._reread += self.at - start - 1
                if self._reread > _MOST_REREAD:
                    raise Stop(f"{self._name} has too many unclosed quotes for its rows to be told apart.") from None
                self.at, reader = start + 1, csv.reader(self, delimiter=delimiter, strict=True)
                too_long = "limit" in str(error) and '"' not in self._lines[start]
                fault = f"A cell has over {csv.field_size_limit()} characters." if too_long else _UNBALANCED
                yield self._lines[start].rstrip("\r\n").split(delimiter), fault

    def take_block(self) -> str:
        block = "".join(self._lines[self.at :]) + self._text.read(BLOCK_CHARACTERS) + self._next_line()
        self._lines, self.at = [], 0
        return block.removesuffix("\x1a")  # DOS's mark for the end of a file.

    def put_back(self, block: str) -> int:
        self._lines = io.StringIO(block, newline="").readlines()
        return len(self._lines)

    @property
    def ends_open(self) -> bool:
        """Whether the last line taken is the file's last, and has no line end."""
        return not self._lines[self.at - 1].endswith(("\n", "\r"))


def _grids(lines: _Lines, delimiter: str, header: Header, request: ParseRequest) -> Iterator[pl.DataFrame]:
    line = header.line + 1
    while block := lines.take_block():
        grid = _read_clean(block, delimiter, header)
        if grid is None:
            grid = _read_untidy(lines, lines.put_back(block), delimiter, header)
        if '"' in block and block.count("\n") > grid.height:
            for at in _swallowing(grid, delimiter, header).head(10):
                request.warn(f"{request.name}:{line + at}: a quoted cell holds what look like rows. Is a quote stray?")
        yield grid.with_columns(pl.int_range(line, line + grid.height, dtype=pl.UInt32).alias(LINE))
        line += grid.height


def _swallowing(grid: pl.DataFrame, delimiter: str, header: Header) -> pl.Series:
    """Two stray quotes make one sound row of all the rows between them. Each of its lines is as wide as the header."""
    text = pl.concat_str(pl.col(list(grid_schema(header))).fill_null(""), separator=delimiter)
    widths = text.str.split("\n").list.eval(pl.element().str.count_matches(delimiter, literal=True) + 1)
    is_suspect = (widths.list.len() > 1) & (widths.list.min() >= max(len(header.cells), 2))
    return grid.select(is_suspect).to_series().arg_true()


def _read_clean(block: str, delimiter: str, header: Header) -> pl.DataFrame | None:
    """Polars pads short rows and misreads stray quotes, so it gets only blocks that have neither."""
    width, data = len(header.cells), block.encode()
    if width < 2 or not delimiter.isascii() or block.startswith("\ufeff"):
        return None
    separator = f"\\x{ord(delimiter):02x}"
    cell = rf'(?:[^"\r\n{separator}]*|"(?:[^"]|"")*")'
    row = rf"{cell}(?:{separator}{cell}){{{width - 1}}}"
    is_plain = b'"' not in data and (b"\r" not in data or data.count(b"\r") == data.count(b"\r\n"))
    try:
        if not is_plain and not pl.Series([block]).str.contains(rf"\A(?:{row}\r?\n)*(?:{row})?\z").item():
            return None
        quote, empty = (None, None) if is_plain else ('"', "")
        grid = pl.read_csv(
            data, has_header=False, separator=delimiter, schema=grid_schema(header), quote_char=quote, null_values=empty
        )
    except pl.exceptions.PolarsError:
        return None
    # A long row raises and a short one ends in a null, so the right number of separators proves that none is short.
    if is_plain and grid[:, -1].has_nulls() and data.count(delimiter.encode()) != grid.height * (width - 1):
        return None
    return grid.with_columns(pl.lit(width, pl.UInt32).alias(WIDTH), pl.lit(None, pl.String).alias(FAULT))


def _read_untidy(lines: _Lines, count: int, delimiter: str, header: Header) -> pl.DataFrame:
    width = len(header.cells)
    rows, faults = [], []
    widths: list[int] = []
    extras: dict[int, str] = {}
    for cells, fault in lines.rows(delimiter, until=count):
        found = len(cells)
        if found != width:
            if 1 < found < width and lines.ends_open and widths[-1:] != [found]:
                fault = fault or _CUT_SHORT
            found = found if found < width or any(map(str.strip, cells[width:])) else width
            if found > width:
                extras[len(widths)] = delimiter.join(cells[width:])
            cells = (cells + [""] * width)[:width]
        rows.append(cells)
        widths.append(found)
        faults.append(fault)
    grid = pl.DataFrame(list(zip(*rows, strict=True)), schema=grid_schema(header), orient="col")
    grid = grid.with_columns(pl.when(pl.col(name) != "").then(name) for name in grid.columns)
    if extras:
        grid = grid.with_columns(pl.Series(EXTRA, map(extras.get, range(len(rows))), pl.String))
    return grid.with_columns(pl.Series(WIDTH, widths, pl.UInt32), pl.Series(FAULT, faults, pl.String))
