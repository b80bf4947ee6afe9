"""The rows under a header, as records: without blank rows, notes and footers, and with ragged rows failed."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from string import ascii_letters

import polars as pl

from airflow_rcf.expressions.errors import complain, first_of
from airflow_rcf.expressions.fields import PARSED_NUMBER, find_field
from airflow_rcf.formats.contract import FAULT, LINE, Parser, ParseRequest
from airflow_rcf.formats.header import ROWS_SEARCHED, Header, Row, find_header
from airflow_rcf.settings.errors import Stop, quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import fold

WIDTH = "rcf:width"
"""UInt32: how many cells the row has, not counting empty ones past the header's last."""
_BLANK, _BARE = "rcf:blank", "rcf:bare"
_FILLED = r"[^\s\u200b\ufeff\x00]"
_TOTAL = re.compile(r"(?i)\s*(\w+ )?totals?\s*:?\s*$")


def grid_schema(header: Header) -> dict[str, type[pl.DataType]]:
    """The cells of a grid are named by position. It also has `LINE`, `WIDTH` and `FAULT`."""
    return {str(at): pl.String for at in range(len(header.cells))}


class GlobalCell(Settings):
    """A cell whose value is attached to every record."""

    cell_reference: str = setting(
        "The cell, such as `B2`.", published=True, pattern=r"^\$?[A-Za-z]{1,3}\$?[1-9][0-9]{0,6}$"
    )
    reference: str = setting("The field that it becomes.", published=True)

    @property
    def row(self) -> int:
        return int(self.cell_reference.lstrip("$" + ascii_letters))

    def value(self, rows: Sequence[Row]) -> str | None:
        letters = filter(str.isalpha, self.cell_reference.upper())
        column = reduce(lambda number, letter: number * 26 + ord(letter) - ord("@"), letters, 0)
        cells = rows[self.row - 1] if self.row <= len(rows) else ()
        return (cells[column - 1] or None) if column <= len(cells) else None


class TableParser(Parser):
    header_row: int | None = setting(
        "The header's row, from 1. By default it is found by the columns that are read.",
        None,
        also=("headerRowNumber",),
        ge=1,
    )
    footer_rows: int = setting("How many filled rows at the end are not records.", 0, ge=0)
    column_names: list[str] = setting("The columns' names, for a table that has no header row.", [])
    global_cells: list[GlobalCell] = setting("Cells above the header, such as the report's date.", [], published=True)

    def check(self, validation: Validation) -> None:
        if self.column_names and self.header_row:
            validation.error(
                self.place("column_names"), '"columnNames" is for a table with no header. Drop "headerRow".'
            )

    @property
    def top_rows(self) -> int:
        """How many rows `header` needs to see."""
        return max([self.header_row or ROWS_SEARCHED, *(cell.row for cell in self.global_cells)])

    def header(self, top: Sequence[Row], request: ParseRequest) -> Header | None:
        if self.column_names:
            return Header(0, self.column_names, (sum(len(row) == len(self.column_names) for row in top),))
        return find_header(top, self._of_columns(request), self.header_row)

    def _of_columns(self, request: ParseRequest) -> ParseRequest:
        attached = {fold(cell.reference) for cell in self.global_cells}
        return replace(
            request,
            required=[name for name in request.required if fold(name) not in attached],
            wanted=[name for name in request.wanted if fold(name) not in attached],
        )

    def records(
        self, top: Sequence[Row], header: Header, grids: Iterable[pl.DataFrame], request: ParseRequest
    ) -> Iterator[pl.DataFrame]:
        """A grid may hold a cell's parsed number too, named by `PARSED_NUMBER` and the cell's position."""
        names = header.field_names(self._of_columns(request))
        attached = {cell.reference: pl.lit(cell.value(top), pl.String) for cell in self.global_cells}
        if clashes := [name for name in attached if find_field(name, names)]:
            raise Stop(f"{request.name}: {quoted(clashes)} is both a column and one of the globalCells.")
        renames = {prefix + str(at): prefix + name for at, name in enumerate(names) for prefix in ("", PARSED_NUMBER)}
        read = request.folded_names
        reach = max((at for at, name in enumerate(names, 1) if request.reads_all or fold(name) in read), default=0)
        last_row = pl.DataFrame()
        for grid in self._without_ending(_marked(grid, header) for grid in grids):
            grid = grid.filter(~pl.col(_BLANK)) if grid[_BLANK].any() else grid
            if grid.is_empty():
                continue
            _refuse_repeated_header(grid, header, request)
            last_row = grid.tail(1)
            width = grid[WIDTH]
            last = names[reach - 1]
            fault = first_of(
                grid[FAULT],
                complain(width > len(names), "The row has ", width, f" cells, and the header has {len(names)}."),
                complain(width < reach, "The row has ", width, f' cells, and stops before the column "{last}".'),
            )
            grid = grid.drop(WIDTH, _BLANK, _BARE).with_columns(pl.lit(fault, pl.String).alias(FAULT))
            yield grid.rename(renames, strict=False).with_columns(**attached)
        if last_row.is_empty():
            yield pl.DataFrame(schema=dict.fromkeys([*names, *attached], pl.String) | {LINE: pl.UInt32})
        elif _TOTAL.match(first := next(filter(None, last_row.row(0)[: len(names)]), "")):
            request.warn(f'{request.name}:{last_row[LINE][0]}: "{first}" was read as a record. Is footerRows needed?')

    def _without_ending(self, grids: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """Rows that might yet prove to be a footer or a note wait for the next grid."""
        waiting = None
        for grid in grids:
            grid = grid if waiting is None else pl.concat([waiting, grid], how="diagonal")
            body = grid.head(self._footer_start(grid))
            full_rows = (~body[_BARE]).arg_true()
            complete = full_rows[-1] + 1 if len(full_rows) else 0
            waiting = grid.slice(complete) if complete < grid.height else None
            yield grid.head(complete)
        if waiting is not None:
            waiting = waiting.head(self._footer_start(waiting))
            yield waiting.filter(pl.col(_BLANK).cum_sum() == 0)

    def _footer_start(self, grid: pl.DataFrame) -> int:
        if not self.footer_rows:
            return grid.height
        filled = (~grid[_BLANK]).arg_true()
        return filled[-self.footer_rows] if len(filled) >= self.footer_rows else 0


def _marked(grid: pl.DataFrame, header: Header) -> pl.DataFrame:
    """A bare row has one cell at most, in the table's first column or left of it. In one column, it is blank."""
    cells = list(grid_schema(header))
    first = next((at for at, name in enumerate(header.cells, 1) if name), 1)
    bare = (grid[WIDTH] <= len(cells)) & (grid[FAULT].is_null() | (grid[WIDTH] == 1))
    for cell in cells[first:]:
        if not bare.any():
            break
        bare &= _is_blank(grid[cell])
    if not bare.any():
        return grid.with_columns(bare.alias(_BLANK), bare.alias(_BARE))
    filled = pl.sum_horizontal(~_is_blank(grid[cell]) for cell in cells[:first])
    most = 1 if cells[first:] else 0
    return grid.with_columns(((filled == 0) & bare).alias(_BLANK), ((filled <= most) & bare).alias(_BARE))


def _is_blank(cells: pl.Series) -> pl.Series:
    # Most cells begin with a printable ASCII character, which is far quicker to see.
    may_be = ((cells < "!") | (cells > "~")).fill_null(True)
    if not may_be.any():
        return may_be
    return ~cells.str.contains(_FILLED).fill_null(False)


def _refuse_repeated_header(grid: pl.DataFrame, header: Header, request: ParseRequest) -> None:
    named = [(str(at), name) for at, name in enumerate(header.cells) if name]
    for cell, name in named:
        is_same = grid[cell].str.contains(rf"(?i)^[\s\ufeff]*{pl.escape_regex(name)}\s*$")
        if not is_same.any():
            return
        grid = grid.filter(is_same)
    raise Stop(
        f"{request.name}:{grid[LINE][0]}: the header row comes again. Is this two files joined, or a second table?"
    )
