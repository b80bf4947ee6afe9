"""Writes properties to portfolios that exist."""

from collections.abc import Iterable, Sequence

import polars as pl

from airflow_rcf.books.model import Answer
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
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

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        return self.portfolio_values(records, ctx) | self.property_values(records, ctx)

    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        return "scope", "code"

    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        return ctx.book.upsert_portfolio_properties(rows, self.properties)
