"""The local book's portfolios."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import with_properties, write_properties
from airflow_rcf.books.model import Answer, Property
from airflow_rcf.books.rows import PORTFOLIO_NAME, refuse


def read(book: Session, scope: str | None, property_keys: Sequence[str]) -> pl.DataFrame:
    found = book.run("SELECT * FROM portfolios WHERE scope = coalesce(?, scope) ORDER BY ALL", scope)
    return with_properties(book, found, PORTFOLIO_NAME, property_keys)


def members(book: Session, scope: str, code: str) -> pl.DataFrame | None:
    sql = "SELECT DISTINCT scope, code FROM portfolio_groups WHERE group_scope = ? AND group_code = ? ORDER BY ALL"
    found = book.run(sql, scope, code)
    return found.drop_nulls() if found.height else None


def unknown(book: Session, rows: pl.DataFrame) -> list[pl.Expr]:
    """A fault for the rows whose portfolio does not exist, if there are any."""
    sought = rows.group_by("scope", "code").agg()
    absent = book.run("SELECT scope || '/' || code FROM sought ANTI JOIN portfolios USING (scope, code)", sought=sought)
    fault = pl.when(PORTFOLIO_NAME.is_in(absent.to_series().implode())).then(
        pl.format("There is no portfolio {}.", PORTFOLIO_NAME)
    )
    return [fault] if absent.height else []


def upsert_properties(book: Session, rows: pl.DataFrame, properties: Sequence[Property]) -> list[Answer]:
    rows, refused = refuse(rows, *unknown(book, rows))
    write_properties(book, rows, PORTFOLIO_NAME, properties)
    return [Answer("accepted", rows), refused]
