"""Writes properties to portfolios that exist."""

from collections.abc import Iterable, Sequence

import polars as pl

from airflow_rcf.books.book import Answer
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import Work
from airflow_rcf.processors.booking.entities import EntitySink
from airflow_rcf.processors.booking.sinks import PortfolioSink
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.model import Validation


class UpsertPortfolioProperties(EntitySink, PortfolioSink):
    """Gives each portfolio the properties of its first row. It creates no portfolio."""

    noun = "portfolios"
    property_domain = "Portfolio"
    subject = "portfolios"

    def check(self, validation: Validation) -> None:
        super().check(validation)
        self.require(validation, "to have something to write", "property_mappings")

    def prepare(self, records: Records, work: Work) -> dict[str, Value]:
        return self.portfolio_values(records, work) | self.property_values(records, work)

    def key(self, rows: pl.DataFrame, work: Work) -> Sequence[str]:
        return "scope", "code"

    def send(self, rows: pl.DataFrame, work: Work) -> Iterable[Answer]:
        return work.book.upsert_portfolio_properties(rows, self.properties)
