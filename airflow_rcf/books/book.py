"""What a book must do. Rows go in and come out as Polars frames: text, exact decimals and UTC instants."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from airflow_rcf.expressions.dates import Cut

MESSAGE = "rcf:message"
IDENTIFIER = "identifier:"
"""Begins the name of a column of identifiers: `identifier:Isin`, `identifier:LegalEntity/Acme/Firm`."""
FIELD = "field:"
"""Begins the name of a column that fills a field of a custom entity, data point or task."""
BUNDLE = "rcf:bundle"
"""Transactions of one portfolio that share a value here, as the legs of a trade do, get one verdict."""
FROM, UNTIL = "@from", "@until"
"""End the names of the columns that date a time-variant property."""

Mode = Literal["Set", "Adjust"]
DataType = Literal["string", "number", "date", "boolean"]
Batches = Iterable[pl.DataFrame]
"""A book may go through them more than once."""

TRANSACTION_KEY = ("scope", "code", "transaction_id")
INSTANT_KEY = ("scope", "code", "effective_at")
QUOTE_KEY = (
    *("scope", "provider", "price_source", "instrument_id_type", "instrument_id"),
    *("quote_type", "field", "effective_at"),
)


@dataclass(frozen=True)
class Property:
    """A property of the rows being written. Its values are in the column named `key`; null leaves it unset."""

    key: str
    data_type: DataType = "string"
    is_perpetual: bool = True


@dataclass(frozen=True)
class Field:
    """A field of a custom entity type, a dataset or a task definition."""

    name: str
    data_type: DataType = "string"
    is_key: bool = False
    is_required: bool = False
    is_perpetual: bool = True


@dataclass(frozen=True)
class TypeDefinition:
    """What a custom entity type or a dataset is created with."""

    display_name: str
    description: str
    fields: Sequence[Field]


@dataclass(frozen=True, eq=False)
class Answer:
    """What became of some of the rows given. They keep all their columns, and gain `MESSAGE` unless `accepted`.

    Each row is `accepted`, `refused` or `pending` LUSID's approval exactly once. It may also be `warned` about.
    """

    verdict: Literal["accepted", "refused", "pending", "warned"]
    rows: pl.DataFrame


class Book(ABC):
    """Every write can be repeated without harm. A column that is not marked as required may be null or absent."""

    @abstractmethod
    def probe(self) -> str:
        """A sentence that says the book can be used. Raises if it cannot."""

    @abstractmethod
    def portfolios(self, scope: str | None, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """`scope`, `code`, and a text column for each property key."""

    @abstractmethod
    def portfolio_group(self, scope: str, code: str) -> pl.DataFrame | None:
        """The `scope` and `code` of the members, those of sub-groups included."""

    @abstractmethod
    def cut_label(self, code: str) -> Cut | None: ...

    @abstractmethod
    def unique_identifier_types(self) -> frozenset[str]: ...

    @abstractmethod
    def find_instruments(
        self, scope: str, type: str, values: pl.Series, property_keys: Sequence[str] = ()
    ) -> pl.DataFrame:
        """A row for each match of each value: `value`, `luid`, `name`, `type` and `currency`.

        Each property key adds a text column. An identifier is asked for as `Instrument/default/<type>`.
        """

    @abstractmethod
    def upsert_instruments(self, scope: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """Create the rows whose `luid` is null, and add to the others, which lose nothing. Accepted rows have a `luid`.

        Columns: `luid`, `name`, `type`, `currency`, `simple_type`, `foreign_currency`, and an `IDENTIFIER` column for
        each type. An instrument that exists keeps its definition.
        """

    @abstractmethod
    def upsert_transactions(self, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
        """No id comes twice in a portfolio. An amendment keeps the properties that it leaves out.

        Required: `scope`, `code`, `transaction_id`, `type`, `luid`, `transaction_date`, `settlement_date`, `units`
        and `currency`. Others: `amount`, `price`, `price_type`, `transaction_currency`, `exchange_rate`,
        `counterparty_id`, `source`, `group_id` and `BUNDLE`.
        """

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
        and a text column for each sub-holding key.
        """

    @abstractmethod
    def instruments(self, scope: str, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """All but the currencies, with the columns of `find_instruments` other than `value`."""

    @abstractmethod
    def transactions(self, sought: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """Those with the `scope`, `code` and, if that column is given, `transaction_id` of some row of `sought`.

        They have every column of `upsert_transactions`, and a text column for each property key.
        """

    @abstractmethod
    def holdings(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """What each `scope` and `code` holds at its `effective_at`, with lots summed and zeroes left out.

        Those columns, `luid`, `currency`, `units`, `cost`, and a text column for each property key and for each
        sub-holding key in use.
        """

    @abstractmethod
    def upsert_portfolio_properties(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """One row for each `scope` and `code`."""

    @abstractmethod
    def upsert_quotes(self, rows: pl.DataFrame) -> Iterator[Answer]:
        """One row for each `QUOTE_KEY`, in which `price_source` is optional. `value`, `currency`, `scale_factor`."""

    @abstractmethod
    def upsert_legal_entities(self, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """Required: `display_name`, and some `IDENTIFIER` column. Others: `description`."""

    @abstractmethod
    def entity_fields(self, type: str) -> list[Field] | None:
        """The fields of a custom entity type, if it exists."""

    @abstractmethod
    def define_entity_type(self, type: str, shape: TypeDefinition) -> None: ...

    @abstractmethod
    def upsert_custom_entities(self, type: str, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
        """Required: `display_name`, `description`, and some `IDENTIFIER` column. Others: `FIELD` columns."""

    @abstractmethod
    def dataset_fields(self, scope: str, code: str) -> list[Field] | None: ...

    @abstractmethod
    def define_dataset(self, scope: str, code: str, entity_type: str, shape: TypeDefinition) -> None: ...

    @abstractmethod
    def upsert_data_points(self, scope: str, code: str, rows: pl.DataFrame, keys: Sequence[str]) -> Iterator[Answer]:
        """Required: `series_scope`, `entity_type`, `effective_at`, and `FIELD` columns, of which `keys` name a series.

        Others: `entity_scope`, `identifier_scope`, `identifier_type` and `identifier_value`.
        """

    @abstractmethod
    def task_fields(self, scope: str, code: str) -> list[Field]:
        """The fields of a task definition, as far as the book knows them."""

    @abstractmethod
    def create_tasks(self, scope: str, code: str, rows: pl.DataFrame, trigger: str | None = None) -> Iterator[Answer]:
        """A task of the `FIELD` columns for each `correlation_id` that has none yet. No id comes twice."""

    def close(self) -> None:  # noqa: B027
        """Let go of whatever is open."""
