"""Query."""

from typing import Annotated

from airflow_rcf.connectors.contract import ReadRequest
from airflow_rcf.connectors.database import DATABASES, Database
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.source import Intake
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.keys import Inline


class Query(Processor):
    """Runs SQL, and gives each row of the result as a new record. An input flow only supplies parameters."""

    takes = "optional"
    is_source = True

    database: Annotated[Database, Inline("databaseType", DATABASES)]

    @property
    def reads_by_date(self) -> bool:
        return self.database.reads_by_date("")

    def run(self, work: Work) -> None:
        intake = Intake(work, decimal_style=DecimalStyle.POINT)
        upstream = intake.upstream() if work.step.inputs else None
        for payload in self.database.payloads(
            ReadRequest("", work.run.environment, work.run.start.dates, work.note, upstream)
        ):
            intake.read(SourceFile(payload.name), payload.rows)
