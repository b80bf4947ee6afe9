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
    for receipt in receipts.values():
        if receipt.read or not files:
            for flow in receipt.flows.values():
                for part in flow.parts:
                    rows = read_part(run.store, part, frozenset() if files else None)
                    if place and files:
                        yield rows.filter(pl.col(FILE).is_in(files), pl.col(LINE) == int(place[2]))
                    else:
                        texts = (column(name) for name in field_names(rows.columns) if rows.schema[name] == pl.String)
                        yield rows.filter(
                            pl.any_horizontal(
                                False, *(text.str.strip_chars().str.to_lowercase() == fold(what) for text in texts)
                            )
                        )


def _is_named(path: str, name: str) -> bool:
    """By its whole path or the end of it. No name stands for any file."""
    return not name or f"/{path}".endswith(f"/{name.lstrip('/')}")
