"""The `Book` that is a LUSID tenant."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import time

import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.lusid import (
    adjustments,
    entities,
    holdings,
    portfolios,
    positions,
    quotes,
    tasks,
    transaction_search,
    transactions,
)
from airflow_rcf.books.lusid.instruments import Instruments
from airflow_rcf.books.lusid.properties import defined
from airflow_rcf.books.model import Answer, Batches, Field, Mode, Property, TypeDefinition
from airflow_rcf.connectors.lusid_client import Tenant, route
from airflow_rcf.expressions.dates import Cut


class LusidBook(Book):
    def __init__(self, tenant: Tenant) -> None:
        self._tenant, self._instruments = tenant, Instruments(tenant)

    def close(self) -> None:
        self._tenant.close()

    def probe(self) -> str:
        """Someone is waiting for the answer, so there is one short attempt."""
        access = self._tenant.access
        with closing(Tenant(access.model_copy(update={"attempts": 1, "timeout": min(access.timeout, 20)}))) as tenant:
            Instruments(tenant).unique_types()
        return f"Signed in to {access.host}."

    def portfolios(self, scope: str | None, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return portfolios.read(self._tenant, scope, property_keys)

    def portfolio_group(self, scope: str, code: str) -> pl.DataFrame | None:
        return portfolios.members(self._tenant, scope, code)

    def upsert_portfolio_properties(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        return portfolios.upsert_properties(self._tenant, rows, properties)

    def cut_label(self, code: str) -> Cut | None:
        found = self._tenant.find(route("/api/api/systemconfiguration/cutlabels/{}", code))
        if found is None:
            return None
        hours, minutes, seconds = (found["cutLocalTime"].get(part) or 0 for part in ("hours", "minutes", "seconds"))
        return Cut(time(hours, minutes, int(seconds), int(seconds % 1 * 1_000_000)), found["timeZone"])

    def unique_identifier_types(self) -> frozenset[str]:
        return self._instruments.unique_types()

    def instruments(self, scope: str, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self._instruments.read(scope, property_keys)

    def find_instruments(
        self, scope: str, type: str, values: pl.Series, property_keys: Sequence[str] = ()
    ) -> pl.DataFrame:
        return self._instruments.find(scope, type, values, property_keys)

    def upsert_instruments(self, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        return self._instruments.upsert(scope, rows, properties)

    def unset_instrument_values(self, scope: str, rows: pl.DataFrame) -> Iterator[Answer]:
        return self._instruments.unset(scope, rows)

    def transactions(self, sought: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return transaction_search.read(self._tenant, sought, property_keys)

    def find_transactions(self, sought: pl.DataFrame) -> pl.DataFrame:
        return transaction_search.find(self._tenant, sought)

    def transactions_between(self, spans: pl.DataFrame) -> pl.DataFrame:
        return transaction_search.between(self._tenant, spans)

    def restore_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        return transactions.restore(self._tenant, rows)

    def upsert_transactions(self, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
        return transactions.upsert(self._tenant, batches, properties)

    def cancel_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        return transactions.cancel(self._tenant, rows)

    def holdings(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return self.positions(instants, property_keys).drop("portfolio_cost")

    def positions(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        return positions.read(self._tenant, instants, property_keys)

    def adjustments(self, instants: pl.DataFrame) -> pl.DataFrame:
        return adjustments.read(self._tenant, instants)

    def replace_adjustments(self, lots: pl.DataFrame) -> Iterator[Answer]:
        return holdings.replace(self._tenant, lots)

    def write_holdings(
        self, mode: Mode, batches: Batches, sub_holding_keys: Sequence[str], properties: Sequence[Property]
    ) -> Iterator[Answer]:
        keys = defined(self._tenant, map(Property, sub_holding_keys))
        return holdings.HoldingsWriter(self._tenant, keys, defined(self._tenant, properties)).write(mode, batches)

    def upsert_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        return quotes.upsert(self._tenant, rows)

    def delete_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        return quotes.delete(self._tenant, rows)

    def latest_quotes(self, sought: pl.DataFrame) -> pl.DataFrame:
        return quotes.latest(self._tenant, sought)

    def upsert_legal_entities(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        return entities.upsert_legal_entities(self._tenant, rows, properties)

    def entity_fields(self, type: str) -> list[Field] | None:
        return entities.entity_fields(self._tenant, type)

    def define_entity_type(self, type: str, shape: TypeDefinition) -> None:
        entities.define_entity_type(self._tenant, type, shape)

    def upsert_custom_entities(self, type: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        return entities.upsert_custom_entities(self._tenant, type, rows, properties)

    def dataset_fields(self, scope: str, code: str) -> list[Field] | None:
        return entities.dataset_fields(self._tenant, scope, code)

    def define_dataset(self, scope: str, code: str, entity_type: str, shape: TypeDefinition) -> None:
        entities.define_dataset(self._tenant, scope, code, entity_type, shape)

    def upsert_data_points(self, scope: str, code: str, rows: pl.DataFrame, keys: Sequence[str]) -> Iterator[Answer]:
        return entities.upsert_data_points(self._tenant, scope, code, rows, keys)

    def task_fields(self, scope: str, code: str) -> list[Field]:
        return tasks.fields(self._tenant, scope, code)

    def create_tasks(self, scope: str, code: str, rows: pl.DataFrame, trigger: str | None = None) -> Iterator[Answer]:
        return tasks.create(self._tenant, scope, code, rows, trigger)
