"""The local book's transactions."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.local import instruments, portfolios
from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import as_object, unpacked
from airflow_rcf.books.model import BUNDLE, TRANSACTION_KEY, Answer, Batches, Property
from airflow_rcf.books.rows import (
    DATED_COLUMNS,
    TEXT,
    TRANSACTION_COLUMNS,
    nothing_to_cancel,
    property_columns,
    refuse,
    with_absent,
)
from airflow_rcf.expressions.errors import Errors

_FEW_KEYS = 100_000


def read(book: Session, sought: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    key = [name for name in TRANSACTION_KEY if name in sought]
    found = book.run(
        f"""SELECT * FROM transactions SEMI JOIN sought USING ({", ".join(key)})
        ORDER BY scope, code, transaction_date, transaction_id""",
        sought=sought.select(key),
    )
    asked = dict.fromkeys(property_keys, TEXT)
    return with_absent(_shown(found) if asked else found, asked).select(*TRANSACTION_COLUMNS, *asked)


def find(book: Session, sought: pl.DataFrame) -> pl.DataFrame:
    if book.run("SELECT 1 FROM transactions LIMIT 1").is_empty():
        return pl.DataFrame(schema=TRANSACTION_COLUMNS)
    return _shown(_matching(book, "*", sought))


def between(book: Session, spans: pl.DataFrame) -> pl.DataFrame:
    return book.run(
        f"""SELECT {", ".join(DATED_COLUMNS)} FROM transactions SEMI JOIN spans
        ON transactions.scope = spans.scope AND transactions.code = spans.code
            AND transaction_date BETWEEN start AND "end\"""",
        spans=spans.select("scope", "code", "start", "end"),
    )


def _shown(stored: pl.DataFrame) -> pl.DataFrame:
    return stored.select(*TRANSACTION_COLUMNS).with_columns(unpacked(stored["properties"]))


def upsert(book: Session, batches: Batches, properties: Sequence[Property]) -> list[Errors]:
    """For each batch, why each of its rows was refused, if any was. No id comes twice."""
    before, refusals = _next_row(book), []
    for rows in batches:
        why = _refusals(book, rows)
        refusals.append(why)
        rows = rows if why is None else rows.filter(why.is_null())
        stored = book.shaped("transactions", rows, properties=as_object(rows, [p.key for p in properties]))
        book.insert("transactions", _amending(book, stored, before))
    return refusals


def restore(book: Session, rows: pl.DataFrame) -> list[Answer]:
    rows, refused = refuse(rows, *portfolios.unknown(book, rows), *instruments.unknown(book, rows))
    stored = book.shaped("transactions", rows, properties=as_object(rows, property_columns(rows)))
    _delete(book, _existing(book, rows, _next_row(book)))
    book.insert("transactions", stored)
    return [Answer("accepted", rows), refused]


def _refusals(book: Session, rows: pl.DataFrame) -> Errors:
    faults = [*portfolios.unknown(book, rows), *instruments.unknown(book, rows)]
    if BUNDLE in rows:
        bundle = pl.when(pl.col(BUNDLE).is_not_null())
        faults += [bundle.then(one.drop_nulls().first().over("scope", "code", BUNDLE)) for one in faults]
    return rows.select(pl.coalesce(faults)).to_series() if faults else None


def cancel(book: Session, rows: pl.DataFrame) -> list[Answer]:
    rows, refused = refuse(rows, *portfolios.unknown(book, rows))
    old = _existing(book, rows, _next_row(book))
    absent = rows.join(old, on=TRANSACTION_KEY, how="anti")
    _delete(book, old)
    return [nothing_to_cancel(absent), Answer("accepted", rows), refused]


def _next_row(book: Session) -> int:
    return int(book.run("SELECT coalesce(max(rowid) + 1, 0) FROM transactions").item())


def _matching(book: Session, columns: str, sought: pl.DataFrame, among: str = "true") -> pl.DataFrame:
    """For a few keys the ids are searched alone first, which spares unpacking the other columns of every row."""
    frames = {"sought": sought.select(TRANSACTION_KEY)}
    if len(sought) <= _FEW_KEYS:
        by_id = f"SELECT transactions.rowid FROM transactions SEMI JOIN sought USING (transaction_id) WHERE {among}"
        frames["places"] = places = book.run(by_id, **frames)
        among = "transactions.rowid IN (FROM places)" if places.height else "false"
    sql = f"SELECT {columns} FROM transactions SEMI JOIN sought USING (scope, code, transaction_id) WHERE {among}"
    return book.run(sql, **frames)


def _existing(book: Session, rows: pl.DataFrame, before: int) -> pl.DataFrame:
    """Rows from the rowid `before` on are this load's own, and need no search."""
    columns = "scope, code, transaction_id, properties AS old_properties, rowid AS place"
    return _matching(book, columns, rows, f"rowid < {before}")


def _delete(book: Session, existing: pl.DataFrame) -> None:
    """Deleting nothing would still copy the book."""
    if existing.height:
        book.run("DELETE FROM transactions WHERE rowid IN (FROM doomed)", doomed=existing.select("place"))


def _amending(book: Session, rows: pl.DataFrame, before: int) -> pl.DataFrame:
    """Deletes the transactions that these rows amend. The rows gain the properties that they leave out."""
    if not before or (old := _existing(book, rows, before)).is_empty():
        return rows
    _delete(book, old)
    rows = rows.join(old.drop("place"), on=TRANSACTION_KEY, how="left")
    differs = (pl.col("old_properties") != "{}") & (pl.col("old_properties") != pl.col("properties"))
    merged = book.run(
        "SELECT *, json_merge_patch(old_properties, properties)::TEXT AS merged FROM pairs",
        pairs=rows.filter(differs).select("old_properties", "properties").unique(),
    )
    rows = rows.join(merged, on=["old_properties", "properties"], how="left")
    return rows.with_columns(properties=pl.coalesce("merged", "properties")).drop("old_properties", "merged")
