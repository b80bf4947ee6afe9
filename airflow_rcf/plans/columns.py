"""The tables of a plan, and the columns that it adds to a sink's rows. The journal stores both, so they are fixed."""

import polars as pl

from airflow_rcf.books.model import MESSAGE
from airflow_rcf.records.columns import ID
from airflow_rcf.runs.journal import ENTRY, TABLE

NEW, REVISED, UNCHANGED = "new", "revised", "unchanged"
"""Rows that the book lacks; those that change or remove what it has; and the keys of those that it has already."""
CHANGES, STATED = (NEW, REVISED), (NEW, REVISED, UNCHANGED)
HELD = "held "
"""Begins the name of a table of the rows that rules took out of another."""

BEFORE = "before:"
"""Begins the name of a column of what the book had."""
DIFFERS = "rcf:differs"
"""The names of the values that change, a line each."""
EXISTS = "rcf:exists"
"""The book has the row's key."""
IS_CANCEL = "rcf:is cancel"
"""The row removes what has its key."""
REPLACES = "rcf:replaces"
"""The row is all that the book is to have, so that even a property which it leaves out is removed."""

PORTFOLIO_KEY = ["scope", "code"]


def own_values(rows: pl.DataFrame) -> list[str]:
    """The columns that are a row's key and values."""
    return [name for name in rows.columns if not name.startswith(("rcf:", BEFORE))]


def as_it_was(rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """What the book had under each row's key."""
    old = [name for name in rows.columns if name.startswith(BEFORE)]
    return rows.select(*key, *(pl.col(name).alias(name.removeprefix(BEFORE)) for name in old))


def as_stated(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows of the journal, to be planned again. They keep their file and line, but are no longer records."""
    return rows.drop(pl.selectors.starts_with(BEFORE), EXISTS, DIFFERS, MESSAGE, ENTRY, TABLE, ID, strict=False)
