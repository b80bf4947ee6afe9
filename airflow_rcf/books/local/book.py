"""The `Book` that lives in a folder."""

from collections.abc import Callable, Iterator, Sequence
from datetime import time
from functools import partial
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.limits import UNIQUE_IDENTIFIER_TYPES
from airflow_rcf.books.local import entities, holdings, instruments, portfolios, positions, quotes, transactions
from airflow_rcf.books.local.database import FILE_NAME, Session, session
from airflow_rcf.books.model import Answer, Batches, Field, Mode, Property, TypeDefinition
from airflow_rcf.books.rows import in_larger_batches, refuse
from airflow_rcf.expressions.dates import Cut
from airflow_rcf.settings.errors import Stop

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_CELLS_AT_A_TIME = 6_200_000
_TWO_ROW_GROUPS = 2 * 122_880
"""DuckDB gives each thread whole row groups to write, so any other number leaves a core idle."""


class LocalBook(Book):
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _do(
        self,
        work: Callable[Concatenate[Session, Arguments], Result],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """The work is committed before its answers are given."""
        with session(self.folder) as book:
            return work(book, *arguments, **keywords)

    def probe(self) -> str:
        if not (self.folder / FILE_NAME).exists():
            raise Stop(f"There is no local book in {self.folder} yet. Make one with `rcf book import`.")
        return f"The local book in {self.folder} has {len(self.portfolios(None))} portfolios."

    def portfolios(self, scope: str | None, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self._do(portfolios.read, scope, property_keys)

    def portfolio_group(self, scope: str, code: str) -> pl.DataFrame | None:
        return self._do(portfolios.members, scope, code)

    def upsert_portfolio_properties(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        yield from self._do(portfolios.upsert_properties, rows, properties)

    def cut_label(self, code: str) -> Cut | None:
        found = self._do(Session.run, "SELECT time, time_zone FROM cut_labels WHERE code = ?", code)
        return next((Cut(time.fromisoformat(at), zone) for at, zone in found.iter_rows()), None)

    def unique_identifier_types(self) -> frozenset[str]:
        return UNIQUE_IDENTIFIER_TYPES

    def instruments(self, scope: str, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self._do(instruments.read, scope, property_keys)

    def find_instruments(
        self, scope: str, type: str, values: pl.Series, property_keys: Sequence[str] = ()
    ) -> pl.DataFrame:
        return self._do(instruments.find, scope, type, values, property_keys)

    def upsert_instruments(self, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        yield from self._do(instruments.upsert, scope, rows, properties)

    def unset_instrument_values(self, scope: str, rows: pl.DataFrame) -> Iterator[Answer]:
        yield from self._do(instruments.unset, rows)

    def find_transactions(self, sought: pl.DataFrame) -> pl.DataFrame:
        return self._do(transactions.find, sought)

    def transactions_between(self, spans: pl.DataFrame) -> pl.DataFrame:
        return self._do(transactions.between, spans)

    def transactions(self, sought: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self._do(transactions.read, sought, property_keys)

    def upsert_transactions(self, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
        """All in one session, since each copies the book. The rows are read again to be answered, not held."""
        larger = partial(in_larger_batches, batches, _CELLS_AT_A_TIME, _TWO_ROW_GROUPS)
        for rows, why in zip(larger(), self._do(transactions.upsert, larger(), properties), strict=True):
            if why is not None:
                rows, refused = refuse(rows, pl.lit(why))
                yield refused
            yield Answer("accepted", rows)

    def restore_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        yield from self._do(transactions.restore, rows)

    def cancel_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        yield from self._do(transactions.cancel, rows)

    def holdings(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self._do(holdings.read, instants, property_keys)

    def positions(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self._do(positions.read, instants, property_keys)

    def adjustments(self, instants: pl.DataFrame) -> pl.DataFrame:
        return self._do(holdings.adjustments, instants)

    def replace_adjustments(self, lots: pl.DataFrame) -> Iterator[Answer]:
        yield from self._do(holdings.replace, lots)

    def write_holdings(
        self, mode: Mode, batches: Batches, sub_holding_keys: Sequence[str], properties: Sequence[Property]
    ) -> Iterator[Answer]:
        for rows in batches:
            yield from self._do(holdings.write, mode, rows, sub_holding_keys, properties)

    def upsert_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        yield self._do(quotes.upsert, rows)

    def delete_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        yield self._do(quotes.delete, rows)

    def latest_quotes(self, sought: pl.DataFrame) -> pl.DataFrame:
        return self._do(quotes.latest, sought)

    def upsert_legal_entities(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        yield from self._do(entities.upsert, entities.LEGAL_ENTITY, rows, properties)

    def entity_fields(self, type: str) -> list[Field] | None:
        return self._do(entities.fields, f"~{type}")

    def define_entity_type(self, type: str, shape: TypeDefinition) -> None:
        self._do(entities.define, f"~{type}", shape)

    def upsert_custom_entities(self, type: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        yield from self._do(entities.upsert, f"~{type}", rows, properties)

    def dataset_fields(self, scope: str, code: str) -> list[Field] | None:
        return self._do(entities.fields, f"{scope}/{code}")

    def define_dataset(self, scope: str, code: str, entity_type: str, shape: TypeDefinition) -> None:
        self._do(entities.define, f"{scope}/{code}", shape)

    def upsert_data_points(self, scope: str, code: str, rows: pl.DataFrame, keys: Sequence[str]) -> Iterator[Answer]:
        yield self._do(entities.upsert_data_points, scope, code, rows, keys)

    def task_fields(self, scope: str, code: str) -> list[Field]:
        return []

    def create_tasks(self, scope: str, code: str, rows: pl.DataFrame, trigger: str | None = None) -> Iterator[Answer]:
        yield self._do(entities.create_tasks, scope, code, rows)
