"""The book of a dry run. It asks the real one, writes nothing, and notes what each write would have changed."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.diff import holding_changes, transaction_changes
from airflow_rcf.books.model import IDENTIFIER, TRANSACTION_KEY, Answer, Batches, Mode, Property

CHANGES = "changes"
"""A table of `entity`, `change`, `portfolio`, `name` and `detail`."""
MADE = "instruments made"
"""A table of the instruments that would by now exist, with a row for each identifier."""
_READS = (
    *("probe", "portfolios", "portfolio_group", "cut_label", "unique_identifier_types"),
    *("instruments", "transactions", "holdings", "entity_fields", "dataset_fields", "task_fields", "close"),
)
_OTHER_WRITES = {
    "upsert_portfolio_properties": "portfolio",
    "upsert_quotes": "quote",
    "upsert_legal_entities": "legal entity",
    "upsert_custom_entities": "custom entity",
    "upsert_data_points": "data point",
    "create_tasks": "workflow task",
}


class DryRunBook:
    """Stands in for a `Book`. Only a method that is known to be a read reaches the real one."""

    def __init__(self, book: Book, save: Callable[[str, pl.DataFrame], None], made: pl.LazyFrame | None) -> None:
        self._book, self._save, self._made = book, save, made

    def __getattr__(self, name: str) -> Any:
        if name in _READS:
            return getattr(self._book, name)
        if name in _OTHER_WRITES:
            return partial(self._accept, _OTHER_WRITES[name])
        if name.startswith("define_"):
            return lambda *arguments: None
        raise AttributeError(name)

    def upsert_instruments(self, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        is_new = pl.col("luid").is_null()
        identifier = pl.coalesce(pl.selectors.starts_with(IDENTIFIER))
        self._note("instrument", rows.filter(is_new).select(name=identifier, change=pl.lit("new"), detail="name"))
        new = rows.filter(is_new).with_columns(luid="NEW_" + identifier, scope=pl.lit(scope))
        facts = ["scope", "luid", "name", "type", "currency"]
        self._save(MADE, new.unpivot(pl.selectors.starts_with(IDENTIFIER), index=facts).drop_nulls("value"))
        yield Answer("accepted", rows.with_columns(pl.col("luid").fill_null("NEW_" + identifier)))

    def find_instruments(self, scope: str, type: str, values: pl.Series, keys: Sequence[str] = ()) -> pl.DataFrame:
        found = self._book.find_instruments(scope, type, values, keys)
        if self._made is None:
            return found
        new = self._made.filter(pl.col("value").is_in(values.implode()), scope=scope, variable=IDENTIFIER + type)
        return pl.concat([found, new.drop("scope", "variable").collect()], how="diagonal")

    def upsert_transactions(self, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
        for rows in batches:
            self._note("transaction", transaction_changes(self._book, rows, properties))
            yield Answer("accepted", rows)

    def cancel_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        found = self._book.transactions(rows.select(TRANSACTION_KEY))
        self._note("transaction", found.select("scope", "code", name="transaction_id", change=pl.lit("cancelled")))
        yield Answer("accepted", rows)

    def write_holdings(
        self, mode: Mode, batches: Batches, sub_holding_keys: Sequence[str], properties: Sequence[Property]
    ) -> Iterator[Answer]:
        for lots in batches:
            self._note("holding", holding_changes(self._book, mode, lots, sub_holding_keys))
            yield Answer("accepted", lots)

    def _accept(self, entity: str, *arguments: object) -> Iterator[Answer]:
        rows = next(argument for argument in arguments if isinstance(argument, pl.DataFrame))
        self._note(entity, pl.select(change=pl.repeat("written", rows.height)))
        yield Answer("accepted", rows)

    def _note(self, entity: str, changes: pl.DataFrame) -> None:
        absent = [name for name in ("scope", "code", "name", "detail") if name not in changes]
        changes = changes.with_columns(pl.lit(None, pl.String).alias(name) for name in absent)
        portfolio = pl.concat_str("scope", "code", separator="/").alias("portfolio")
        self._save(CHANGES, changes.select(pl.lit(entity).alias("entity"), "change", portfolio, "name", "detail"))
