"""Finds the source records that a value, or a file and line, stands for."""

import re
from collections.abc import Iterator

import polars as pl

from airflow_rcf.expressions.fields import column, field_names
from airflow_rcf.flows.outcomes import AGGREGATE
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.columns import FILE, ID
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.receipt import MEMBERS
from airflow_rcf.settings.names import fold


def find_records(run: Run, receipts: Receipts, what: str) -> list[int]:
    """Their ids, in order. A value is looked for in every stored flow, so one that a step made is found too."""
    found = {id for rows in _matches(run, receipts, what) for id in rows.drop_nulls(LINE)[ID]}
    for receipt in reversed(receipts.values()):
        members = run.table(MEMBERS, [receipt])
        if members is not None:
            own = members.filter(pl.col(AGGREGATE).is_in(list(found))).collect()
            found = (found - set(own[AGGREGATE])) | set(own[ID])
    return sorted(found)


def _matches(run: Run, receipts: Receipts, what: str) -> Iterator[pl.DataFrame]:
    place = re.fullmatch(r"(.*):(\d{1,9})", what)
    files = [number for number, file in files_of(receipts).items() if place and _is_named(file.name, place[1])]
    if place and files:
        return _at_line(run, receipts, files, int(place[2]))
    return _with_value(run, receipts, what)


def _at_line(run: Run, receipts: Receipts, files: list[int], line: int) -> Iterator[pl.DataFrame]:
    for receipt in receipts.values():
        if receipt.read:
            for part in receipt.parts:
                yield read_part(run.store, part, frozenset()).filter(pl.col(FILE).is_in(files), pl.col(LINE) == line)


def _with_value(run: Run, receipts: Receipts, value: str) -> Iterator[pl.DataFrame]:
    for receipt in receipts.values():
        for part in receipt.parts:
            rows = read_part(run.store, part, None)
            texts = (column(name) for name in field_names(rows.columns) if rows.schema[name] == pl.String)
            matches = (text.str.strip_chars().str.to_lowercase() == fold(value) for text in texts)
            yield rows.filter(pl.any_horizontal(False, *matches))


def _is_named(path: str, name: str) -> bool:
    """By its whole path or the end of it. No name stands for any file."""
    return not name or f"/{path}".endswith(f"/{name.lstrip('/')}")
