"""Reads the result of a SQL query."""

from typing import Annotated

from airflow_rcf.connectors.database import DATABASES, Database
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.flows.source import Conventions, Source, SourceContext
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.keys import Inline


class Query(Source):
    """Runs SQL, and gives each row of the result as a new record. An input flow only supplies parameters."""

    database: Annotated[Database, Inline("databaseType", DATABASES)]

    def reads_by_date(self) -> bool:
        return self.database.reads_by_date("")

    def read(self, ctx: SourceContext) -> None:
        for payload in self.database.payloads(ctx.request("")):
            ctx.add(SourceFile(payload.name), payload.rows, Conventions(decimal_style=DecimalStyle.POINT))
