"""The local book's instruments."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from airflow_rcf.books.limits import CURRENCY_PREFIX, LUID, UNIQUE_IDENTIFIER_TYPES
from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import with_properties, write_properties
from airflow_rcf.books.model import IDENTIFIER, Answer, Property
from airflow_rcf.books.rows import TEXT, instrument_faults, named, refuse, with_absent

_COLUMNS = dict.fromkeys(("luid", "name", "type", "currency", "simple_type", "foreign_currency"), TEXT)


def read(book: Session, scope: str, property_keys: Sequence[str]) -> pl.DataFrame:
    found = book.run("SELECT luid, name, type, currency FROM instruments WHERE scope = ? ORDER BY luid", scope)
    return with_properties(book, found, pl.col("luid"), property_keys)


def find(book: Session, scope: str, type: str, values: pl.Series, property_keys: Sequence[str] = ()) -> pl.DataFrame:
    by_luid = "SELECT luid AS value, luid, name, type, currency FROM instruments WHERE luid IN (FROM sought)"
    by_identifier = """SELECT value, luid, name, instruments.type, currency
        FROM identifiers JOIN instruments USING (luid)
        WHERE identifiers.scope = ? AND identifiers.type = ? AND value IN (FROM sought)"""
    sought = values.cast(TEXT).to_frame("value")
    found = book.run(by_luid, sought=sought) if type == LUID else book.run(by_identifier, scope, type, sought=sought)
    return with_properties(book, found, pl.col("luid"), property_keys)


def unknown(book: Session, rows: pl.DataFrame) -> list[pl.Expr]:
    """A fault for the rows whose `luid` does not exist, if there are any."""
    luid = pl.col("luid")
    sought = rows.select(luid.cast(TEXT).unique()).filter(~luid.str.starts_with(CURRENCY_PREFIX))
    absent = book.run("SELECT luid FROM sought ANTI JOIN instruments USING (luid)", sought=sought).to_series()
    fault = pl.when(luid.is_in(absent.implode())).then(pl.format("There is no instrument {}.", luid))
    return [fault] if len(absent) else []


def unset(book: Session, rows: pl.DataFrame) -> list[Answer]:
    rows, refused = refuse(rows, *unknown(book, rows))
    doomed = rows.select("luid", "key", owner="luid", type=pl.col("key").str.strip_prefix("Instrument/default/"))
    book.delete("properties", doomed, "owner", "key")
    book.delete("identifiers", doomed, "luid", "type")
    return [Answer("accepted", rows), refused]


def upsert(book: Session, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> list[Answer]:
    rows = with_absent(rows, _COLUMNS)
    rows, refused = refuse(rows, *instrument_faults(rows, UNIQUE_IDENTIFIER_TYPES, partial(find, book, scope)))
    last = book.run("SELECT coalesce(max(try_cast(luid[6:] AS BIGINT)), 0) FROM instruments").item()
    next_luid = "LUID_" + (pl.col("luid").is_null().cum_sum().cast(pl.Int64) + last).cast(TEXT).str.zfill(8)
    rows = rows.with_columns(pl.col("luid").fill_null(next_luid))
    merged = book.run(
        """SELECT coalesce(old.scope, ?) AS scope, luid, coalesce(new.name, old.name) AS name,
            coalesce(old.type, new.type) AS type, coalesce(old.currency, new.currency) AS currency,
            coalesce(old.simple_type, new.simple_type) AS simple_type,
            coalesce(old.foreign_currency, new.foreign_currency) AS foreign_currency
        FROM given new LEFT JOIN instruments old USING (luid)""",
        scope,
        given=rows.select(*_COLUMNS).cast(TEXT).unique("luid", keep="first"),
    )
    book.replace("instruments", merged, "luid")
    for type, name in named(rows, IDENTIFIER).items():
        given = rows.select("luid", type=pl.lit(type), value=name).drop_nulls().unique("luid", keep="first")
        book.replace("identifiers", given.join(merged.select("luid", "scope"), on="luid"), "luid", "type")
    write_properties(book, rows, pl.col("luid"), properties)
    return [Answer("accepted", rows), refused]
