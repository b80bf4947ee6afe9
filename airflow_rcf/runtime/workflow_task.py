"""The post-process action `RunWorkflow`."""

import hashlib
from collections.abc import Mapping
from contextlib import closing

import polars as pl

from airflow_rcf.books.model import FIELD, MESSAGE
from airflow_rcf.books.opening import open_book
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.post_process import WorkflowParameters
from airflow_rcf.reporting.report import Report
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop, suggest
from airflow_rcf.settings.names import fold
from airflow_rcf.settings.tokens import Tokens

_LONGEST_TEXT = 1024


def start_workflow(dataflow: Dataflow, number: int, dates: Dates, report: Report | None) -> None:
    """Creates the task of that post-process task. A date that ends the same way again creates no second one."""
    asked = WorkflowParameters.of(dataflow.instance.post_process_tasks[number].parameters, Tokens(dates))
    scope, code, results = asked.task_definition_scope, asked.task_definition_code, _results(dataflow, dates, report)
    values = asked.fields | {name: results.get(result) for name, result in asked.result_fields.items()}
    identity = repr([dataflow.id, number, str(dates.run_date), results["status"], sorted(values.items())])
    with closing(open_book(dataflow.environment())) as book:
        known = {fold(field.name): field.name for field in book.task_fields(scope, code)}
        for name in values:
            if known and fold(name) not in known:
                raise Stop(f'The task definition {scope}/{code} has no field "{name}".{suggest(name, known.values())}')
        row = {FIELD + known.get(fold(name), name): value for name, value in values.items() if value is not None}
        rows = pl.DataFrame([row | {"correlation_id": f"rcf-{hashlib.sha256(identity.encode()).hexdigest()[:32]}"}])
        for answer in book.create_tasks(scope, code, rows, asked.trigger):
            if answer.verdict == "refused" and answer.rows.height:
                raise Stop(f"The task of {scope}/{code} was refused: {answer.rows[MESSAGE][0]}")


def _results(dataflow: Dataflow, dates: Dates, report: Report | None) -> Mapping[str, str | int]:
    return {
        "dataflow": dataflow.id,
        "status": report.status if report else "Errored",
        "message": report.message[:_LONGEST_TEXT] if report else "The run left no report.",
        "runDate": f"{dates.run_date}T00:00:00Z",
        "fileDate": f"{dates.file_date}T00:00:00Z",
        **(report.counts if report else {}),
    }
