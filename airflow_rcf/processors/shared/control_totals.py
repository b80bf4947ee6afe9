"""Proof that a file is whole, and today's."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Context, Decimal
from itertools import islice
from typing import Literal, TextIO

import polars as pl

from airflow_rcf.expressions.arithmetic import sum_overflows
from airflow_rcf.expressions.dates import DateFormat, read_dates
from airflow_rcf.expressions.fields import DECIMAL_STYLE
from airflow_rcf.expressions.numbers import TOO_LARGE
from airflow_rcf.expressions.patterns import Pattern, extract
from airflow_rcf.expressions.values import Value
from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName

FilePart = Literal["Header", "Trailer", "Marker"]
_LINES_SEARCHED = 20
_EXACT = Context(prec=80)


class Stated(Settings):
    """Where the sender states a figure."""

    part: FilePart | None = setting(
        f"Look in the first or last {_LINES_SEARCHED} filled lines of the file, or in its marker file.",
        None,
        also=("in",),
    )
    pattern: Pattern | None = setting(
        "Finds it in a line: its first group, or else all it matches.", None, tokens="none"
    )
    stated_in: FieldName | None = setting("Or a field that has it, such as a global cell.", None)

    def check(self, validation: Validation) -> None:
        if self.stated_in is None:
            self.require(validation, 'or "statedIn"', "part", "pattern")

    def find(self, tally: "Tally", lines: Callable[[FilePart], Sequence[str]]) -> Value:
        if self.stated_in:
            found, where = sorted(tally.stated.get(self.stated_in, ())), f"The field {self.stated_in}"
        else:
            assert self.part
            assert self.pattern
            found = (
                extract(Value(pl.Series(lines(self.part), dtype=pl.String)), self.pattern)
                .trimmed.drop_nulls()
                .to_list()[:1]
            )
            where = f"The {self.part.lower()}"
        if not found:
            raise Stop(
                f"{tally.name} may not be whole. {where} has nothing{f' like {self.pattern}' if self.pattern else ''}."
            )
        decimal_style = pl.Series([tally.decimal_style] * len(found), dtype=pl.UInt8)
        return Value(pl.Series(found, dtype=pl.String), decimal_style=decimal_style, name=where)


class RecordCount(Stated):
    """How many records the file should have."""

    label = "A record count"

    other_rows: int = setting("How many rows the count includes that are not records.", 0, ge=0)


class Sum(Stated):
    """What a field should add up to."""

    label = "A control sum"

    field: FieldName = setting("The field to add up.")
    implied_decimals: int = setting("How many of the stated figure's last digits are decimals.", 0, ge=0, le=18)


class FileDate(Stated):
    """The day that the file should be for."""

    label = "A control date"

    equals: Literal["RunDate", "FileDate"] = setting("What it must be.", "RunDate")
    date_formats: list[DateFormat] = setting("How it is written.", [], also=("format",))


@dataclass
class Tally:
    """What has been seen of one file, or of all."""

    name: str
    records: int = 0
    decimal_style: int = 0
    sums: dict[str, Decimal] = field(default_factory=dict)
    stated: dict[str, set[str]] = field(default_factory=dict)


class ControlTotals(Settings):
    """Checked as the source is read. A header or trailer speaks for its own file, and a marker for all the files."""

    label = "controlTotals"

    min_records: int = setting("The fewest records that the source may have.", 0, ge=0)
    record_count: RecordCount | None = setting("A stated number of records.", None)
    sums: list[Sum] = setting("Stated totals.", [])
    date: FileDate | None = setting("A stated date.", None)

    @property
    def figures(self) -> list[Stated]:
        return [one for one in (self.date, self.record_count, *self.sums) if one]

    def count(self, records: Records, *tallies: Tally) -> None:
        sums = {name: _sum(records, name, tallies[0].name) for name in {one.field for one in self.sums}}
        if not len(records):
            return
        for tally in tallies:
            tally.records += len(records)
            tally.decimal_style = records.frame[DECIMAL_STYLE][0]
            for name, total in sums.items():
                tally.sums[name] = _EXACT.add(tally.sums.get(name, 0), total)
            for name in (one.stated_in for one in self.figures if one.stated_in):
                tally.stated.setdefault(name, set()).update(records[name].trimmed.drop_nulls().unique().head(100))

    def verify(self, tally: Tally, lines: Callable[[FilePart], Sequence[str]], dates: Dates, is_all: bool) -> None:
        if is_all and tally.records < self.min_records:
            raise Stop(
                f"{tally.name} has {tally.records:,} records, fewer than the minRecords of {self.min_records:,}."
            )
        for one in self.figures:
            if (one.part == "Marker") == is_all and (tally.records or not one.stated_in):
                stated = one.find(tally, lines)
                if isinstance(one, FileDate):
                    _verify_date(one, stated, tally, dates.run_date if one.equals == "RunDate" else dates.file_date)
                else:
                    _verify_number(one, stated, tally)


class ControlTotalsCheck:
    """Holds one reading of a source against its control totals, if it has any."""

    def __init__(self, totals: ControlTotals | None, source: str, dates: Dates) -> None:
        self._totals, self._dates = totals or ControlTotals.model_construct(), dates
        self._all = self._file = Tally(source)

    def begin_file(self, name: str) -> Callable[[Records], None]:
        """Gives what is to be called with each of its batches."""
        self._file = Tally(name)
        return lambda records: self._totals.count(records, self._file, self._all)

    def end_file(self, lines: Callable[[FilePart], Sequence[str]], is_whole: bool) -> None:
        self._checks(is_whole).verify(self._file, lines, self._dates, is_all=False)

    def end(self, lines: Callable[[FilePart], Sequence[str]], is_whole: bool) -> None:
        self._checks(is_whole).verify(self._all, lines, self._dates, is_all=True)

    def _checks(self, is_whole: bool) -> ControlTotals:
        """Under a row limit, only the date can be checked."""
        return self._totals if is_whole else ControlTotals.model_construct(date=self._totals.date)


def ends_of(text: TextIO, part: FilePart) -> list[str]:
    """The lines nearest the file's start, or its end, nearest first."""
    lines = filter(None, map(str.strip, text))
    return list(reversed(deque(lines, _LINES_SEARCHED)) if part == "Trailer" else islice(lines, _LINES_SEARCHED))


def _sum(records: Records, name: str, file: str) -> Decimal:
    numbers = records[name].number
    if numbers.errors is not None:
        at = numbers.errors.is_not_null().arg_true()[0]
        raise Stop(f"{file}:{records.frame[LINE][at]}: {numbers.errors[at]} So its control sum cannot be checked.")
    if pl.select(sum_overflows(pl.lit(numbers.data))).item():
        raise Stop(f"{file}: the sum of {name} {TOO_LARGE}.")
    return Decimal(numbers.data.sum())


def _read(value: Value, tally: Tally) -> pl.Series:
    if value.errors is not None:
        raise Stop(f"{tally.name}: {value.errors.drop_nulls()[0]}")
    return value.data


def _verify_date(one: FileDate, stated: Value, tally: Tally, wanted: date) -> None:
    # The day as it is written, whatever its offset.
    stated = stated.with_text(stated.text.str.replace(r"(:[0-9.]+\s*)[+-][0-9]{2}(:?[0-9]{2})?$", "${1}+00:00"))
    for day in _read(read_dates(stated, one.date_formats), tally).dt.date():
        if day != wanted:
            raise Stop(f"{tally.name} is not the file for {wanted}. {stated.name} says {day}.")


def _verify_number(one: Stated, stated: Value, tally: Tally) -> None:
    for figure in _read(stated.number, tally):
        if isinstance(one, Sum):
            found, figure = tally.sums.get(one.field, Decimal(0)), figure.scaleb(-one.implied_decimals, _EXACT)
        else:
            found = Decimal(tally.records + (one.other_rows if isinstance(one, RecordCount) else 0))
        if found != figure:
            what = f"{one.field} adds up to" if isinstance(one, Sum) else "The count of rows is"
            counted, expected = (f"{number.normalize(_EXACT):f}" for number in (found, figure))
            raise Stop(f"{tally.name} is not whole. {what} {counted}. {stated.name} says {expected}.")
