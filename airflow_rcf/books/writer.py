"""What can be written to a book."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from airflow_rcf.books.model import Answer, Batches, Mode, Property, TypeDefinition


class BookWriter(ABC):
    """Every write can be repeated without harm. A column that is not marked as required may be null or absent."""

    @abstractmethod
    def upsert_instruments(self, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """Create the rows whose `luid` is null, and add to the others, which lose nothing. Accepted rows have a `luid`.

        Columns: `luid`, `name`, `type`, `currency`, `simple_type`, `foreign_currency`, and an `IDENTIFIER` column for
        each type. An instrument that exists keeps its definition.
        """

    @abstractmethod
    def unset_instrument_values(self, scope: str, rows: pl.DataFrame) -> Iterator[Answer]:
        """Remove each `key` from its `luid`: a property's key, or `Instrument/default/<type>` for an identifier."""

    @abstractmethod
    def upsert_transactions(self, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
        """No id comes twice in a portfolio. An amendment keeps the properties that it leaves out.

        Required: `scope`, `code`, `transaction_id`, `type`, `luid`, `transaction_date`, `settlement_date`, `units`
        and `currency`. Others: `amount`, `price`, `price_type`, `transaction_currency`, `exchange_rate`,
        `counterparty_id`, `source`, `group_id` and `BUNDLE`.
        """

    @abstractmethod
    def restore_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        """Make each exactly as `find_transactions` gave it, with no other property. `rcf:` columns are ignored."""

    @abstractmethod
    def cancel_transactions(self, rows: pl.DataFrame) -> Iterator[Answer]:
        """By `scope`, `code` and `transaction_id`. An id that is not there is accepted, and warned about."""

    @abstractmethod
    def write_holdings(
        self, mode: Mode, batches: Batches, sub_holding_keys: Sequence[str], properties: Sequence[Property]
    ) -> Iterator[Answer]:
        """Each row is a tax lot. One portfolio's lots for an instant are in one batch, and get one verdict.

        Required: `scope`, `code`, `effective_at`, `luid` and `units`; a row with no `luid` says that the portfolio
        holds nothing. Others: `currency`, `cost`, `portfolio_cost`, `price`, `purchase_date`, `settlement_date`,
        and a text column for each sub-holding key. A holding is named by its `luid`, currency and sub-holding keys.
        """

    @abstractmethod
    def replace_adjustments(self, lots: pl.DataFrame) -> Iterator[Answer]:
        """Make each instant's adjustment exactly as `adjustments` gave it. An instant's lots get one verdict.

        It is removed if its only row has no `mode`, or is an Adjust with no `luid`. `rcf:` columns are ignored.
        """

    @abstractmethod
    def upsert_portfolio_properties(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """One row for each `scope` and `code`."""

    @abstractmethod
    def upsert_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        """One row for each `QUOTE_KEY`, in which `price_source` is optional. `value`, `currency`, `scale_factor`."""

    @abstractmethod
    def delete_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        """By `QUOTE_KEY`. One that is not there is accepted."""

    @abstractmethod
    def upsert_legal_entities(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """Required: `display_name`, and some `IDENTIFIER` column. Others: `description`."""

    @abstractmethod
    def define_entity_type(self, type: str, shape: TypeDefinition) -> None: ...

    @abstractmethod
    def upsert_custom_entities(self, type: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """Required: `display_name`, `description`, and some `IDENTIFIER` column. Others: `FIELD` columns."""

    @abstractmethod
    def define_dataset(self, scope: str, code: str, entity_type: str, shape: TypeDefinition) -> None: ...

    @abstractmethod
    def upsert_data_points(self, scope: str, code: str, rows: pl.DataFrame, keys: Sequence[str]) -> Iterator[Answer]:
        """Required: `series_scope`, `entity_type`, `effective_at`, and `FIELD` columns, of which `keys` name a series.

        Others: `entity_scope`, `identifier_scope`, `identifier_type` and `identifier_value`.
        """

    @abstractmethod
    def create_tasks(self, scope: str, code: str, rows: pl.DataFrame, trigger: str | None = None) -> Iterator[Answer]:
        """A task of the `FIELD` columns for each `correlation_id` that has none yet. No id comes twice."""
