"""The local book's quotes."""

import polars as pl

from airflow_rcf.books.local.database import Session
from airflow_rcf.books.model import QUOTE_KEY, SERIES_KEY, Answer
from airflow_rcf.books.rows import quote_keys


def upsert(book: Session, rows: pl.DataFrame) -> Answer:
    book.replace("quotes", book.shaped("quotes", rows.with_columns(quote_keys(rows))), *QUOTE_KEY)
    return Answer("accepted", rows)


def delete(book: Session, rows: pl.DataFrame) -> Answer:
    book.delete("quotes", quote_keys(rows), *QUOTE_KEY)
    return Answer("accepted", rows)


def latest(book: Session, sought: pl.DataFrame) -> pl.DataFrame:
    same = " AND ".join(f"sought.{name} IS NOT DISTINCT FROM quotes.{name}" for name in SERIES_KEY)
    return book.run(
        f"""SELECT sought.*, quotes.effective_at AS quoted_at, value, currency, scale_factor
        FROM sought ASOF JOIN quotes ON {same} AND sought.effective_at >= quotes.effective_at""",
        sought=quote_keys(sought).unique(),
    )
