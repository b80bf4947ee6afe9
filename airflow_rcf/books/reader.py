"""What can be asked of a book."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.model import Field
from airflow_rcf.expressions.dates import Cut


class BookReader(ABC):
    """Nothing here changes the book."""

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
    def instruments(self, scope: str, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """All but the currencies, with the columns of `find_instruments` other than `value`."""

    @abstractmethod
    def transactions(self, sought: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """Those with the `scope`, `code` and, if that column is given, `transaction_id` of some row of `sought`.

        They have every column of `BookWriter.upsert_transactions`, and a text column for each property key.
        """

    @abstractmethod
    def find_transactions(self, sought: pl.DataFrame) -> pl.DataFrame:
        """Those with the `scope`, `code` and `transaction_id` of some row of `sought`, in any order.

        Its `transaction_date`, which may be null, only says where to look first. They have `TRANSACTION_COLUMNS`, and
        a text column for each property that any of them has.
        """

    @abstractmethod
    def transactions_between(self, spans: pl.DataFrame) -> pl.DataFrame:
        """The `DATED_COLUMNS` of those of each `scope` and `code` from `start` to `end`, both included."""

    @abstractmethod
    def holdings(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """What each `scope` and `code` holds at its `effective_at`, with lots summed and zeroes left out.

        Those columns, `luid`, `currency`, `units`, `cost`, and a text column for each property key and for each
        sub-holding key in use.
        """

    @abstractmethod
    def positions(self, instants: pl.DataFrame, property_keys: Sequence[str] = ()) -> pl.DataFrame:
        """As `holdings`, with `portfolio_cost`, and moved by later transactions in the local book too.

        A holding that was stated with no currency is in its instrument's, and one with no cost has a cost of zero.
        """

    @abstractmethod
    def adjustments(self, instants: pl.DataFrame) -> pl.DataFrame:
        """The lots, zeroes included, that were written for each `scope` and `code` at exactly its `effective_at`.

        Those columns, `mode`, `LOT_COLUMNS`, and a text column for each sub-holding key and property in use. A Set of
        nothing is one row with no `luid`.
        """

    @abstractmethod
    def latest_quotes(self, sought: pl.DataFrame) -> pl.DataFrame:
        """For each `QUOTE_KEY`, the last quote of its series at or before its `effective_at`, if there is one.

        The key that was sought, `quoted_at`, `value`, `currency` and `scale_factor`.
        """

    @abstractmethod
    def entity_fields(self, type: str) -> list[Field] | None:
        """The fields of a custom entity type, if it exists."""

    @abstractmethod
    def dataset_fields(self, scope: str, code: str) -> list[Field] | None: ...

    @abstractmethod
    def task_fields(self, scope: str, code: str) -> list[Field]:
        """The fields of a task definition, as far as the book knows them."""
