"""The local book's holdings. They come from Set and Adjust alone: transactions do not move them."""

import json
from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.local import instruments, portfolios
from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import as_object, unpack
from airflow_rcf.books.model import INSTANT_KEY, Answer, Mode, Property
from airflow_rcf.books.rows import refuse

_HOLDING_KEY = (*INSTANT_KEY, "luid", "sub_holding_keys")


def held_at(instants: str) -> str:
    """SQL for the holdings of each `scope` and `code` of these rows, at its `instant`."""
    return f"""
        WITH asked AS (
            SELECT asked.*, effective_at AS set_at FROM ({instants}) asked ASOF LEFT JOIN holding_sets sets
            ON asked.scope = sets.scope AND asked.code = sets.code AND instant >= effective_at),
        latest AS (
            SELECT lots.*, instant FROM lots JOIN asked USING (scope, code)
            WHERE effective_at <= instant AND (set_at IS NULL OR effective_at >= set_at)
            QUALIFY effective_at = max(effective_at) OVER (PARTITION BY scope, code, instant, luid, sub_holding_keys))
        SELECT scope, code, instant, effective_at, luid, currency, sum(units) AS units, sum(cost) AS cost,
            sub_holding_keys, max(properties) AS properties
        FROM latest GROUP BY ALL HAVING sum(units) != 0
        ORDER BY scope, code, instant, luid, sub_holding_keys, currency"""


def read(book: Session, instants: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    sql = held_at("SELECT DISTINCT scope, code, effective_at AS instant FROM instants")
    found = book.run(sql, instants=instants.select(INSTANT_KEY)).with_columns(effective_at="instant")
    keys = sorted({key for each in found["sub_holding_keys"].unique() for key in json.loads(each)})
    columns = (*INSTANT_KEY, "luid", "currency", "units", "cost")
    return found.select(*columns, *unpack("properties", property_keys), *unpack("sub_holding_keys", keys))


def write(
    book: Session, mode: Mode, rows: pl.DataFrame, sub_holding_keys: Sequence[str], properties: Sequence[Property]
) -> list[Answer]:
    faults = (*portfolios.unknown(book, rows), *instruments.unknown(book, rows))
    rows, refused = refuse(rows, *(fault.drop_nulls().first().over(INSTANT_KEY) for fault in faults))
    keys, values = as_object(rows, sub_holding_keys), as_object(rows, [p.key for p in properties])
    lots = book.shaped("lots", rows, sub_holding_keys=keys, properties=values)
    if properties:
        lots = lots.with_columns(pl.col("properties").first().over(_HOLDING_KEY))
    if mode == "Set":
        instants = lots.select(INSTANT_KEY).unique()
        book.replace("holding_sets", instants, *INSTANT_KEY)
        book.delete("lots", instants, *INSTANT_KEY)
    else:
        book.delete("lots", lots, *_HOLDING_KEY)
    book.insert("lots", lots.drop_nulls("luid"))
    return [Answer("accepted", rows), refused]
