"""The tasks of a dataflow's DAG. They hold only names: the definition is read from the run's stored copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException

from airflow_rcf.dag.form import RunRequest, asks_for_dry_run
from airflow_rcf.dag.mail import run_link
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.executor.steps import execute_step, stop_step
from airflow_rcf.flows.run import Run
from airflow_rcf.notifications.dispatch import notify
from airflow_rcf.reporting.problems import as_sentences
from airflow_rcf.reporting.report import Report, read_report, write_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.retention import apply_retention
from airflow_rcf.runtime.start import resume_run, start_run
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.store.configured import configured_store

_PROBLEMS_LOGGED = 50
_UNHEARD = "The dataflow completed with records that did not load, and the mail about them could not be sent. "
_GRAPH_CHANGED = (
    "The definition's processors or flows were changed during this run. Clear the whole run to start again."
)


@contextmanager
def as_airflow_errors() -> Iterator[None]:
    """Only what a retry may mend is retried."""
    try:
        yield
    except Stop as error:
        raise AirflowFailException(str(error)) from None
    except Transient as error:
        raise AirflowException(str(error)) from None


class DataflowOperator(BaseOperator):
    def __init__(self, *, definition: str, graph: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.definition, self.graph = definition, graph

    def run_folder(self, context: Context) -> RunFolder:
        return RunFolder.of(configured_store(), self.dag_id, context["run_id"])

    def resume(self, context: Context) -> Run:
        return resume_run(self.run_folder(context), Path(self.definition).parent)

    def resume_unchanged(self, context: Context) -> Run:
        run = self.resume(context)
        if run.start.graph != self.graph:
            raise Stop(_GRAPH_CHANGED)
        return run


class StartOperator(DataflowOperator):
    """Stores the definition and the dates that every other task of the run will use."""

    def execute(self, context: Context) -> dict[str, str]:
        with as_airflow_errors():
            # If this is a cleared run and it fails here, the report must not be that of its last time.
            self.run_folder(context).start.remove()
            dataflow, asked = load_dataflow(Path(self.definition)), RunRequest()
            try:
                asked = RunRequest.of_run(context)
                dates, options = asked.dates(dataflow, context), asked.options(context)
                run = start_run(dataflow, configured_store(), context["run_id"], dates, options)
            except Stop as error:
                _record_refusal(dataflow, asked, context, str(error))
                raise
        apply_retention(run)
        for warning in dataflow.warnings:
            self.log.warning("%s", warning)
        return {"run": run.folder.key, **_dates_of(run)}


def _record_refusal(dataflow: Dataflow, asked: RunRequest, context: Context, why: str) -> None:
    """As a run that stopped at its first step, so that the report and the mail say why."""
    is_backfill = asked.for_backfill or context["dag_run"].run_type == "backfill"
    options = Options(is_dry=asks_for_dry_run(context["dag_run"].conf), is_backfill=is_backfill)
    run = start_run(dataflow, configured_store(), context["run_id"], asked.dates(dataflow, context), options)
    stop_step(run, run.steps[0], why)


def _dates_of(run: Run) -> dict[str, str]:
    return {"run_date": str(run.start.dates.run_date), "file_date": str(run.start.dates.file_date)}


class ProcessorOperator(DataflowOperator):
    """Runs one processor. Its XCom is where the receipt is, and how many records left by each output."""

    def execute(self, context: Context) -> dict[str, Any]:
        with as_airflow_errors():
            run = self.resume_unchanged(context)
            step = run.step(self.task_id)
            receipt = execute_step(run, step)
        for message in (*receipt.notes, *receipt.errors):
            self.log.warning("%s", message)
        for message in receipt.written:
            self.log.info("%s", message)
        if run.start.options.is_dry:
            self.outlets = []  # Airflow reads them once this returns
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {
                "run": run.folder.key,
                **_dates_of(run),
                "whole": not receipt.errors,
            }
        return {
            "receipt": run.folder.receipt(step.key).key,
            "records": {port: flow.live for port, flow in receipt.flows.items()},
        }


class ReportOperator(DataflowOperator):
    """Writes the report. Every leaf of the DAG hangs on it, so the run fails when the report says Errored."""

    def execute(self, context: Context) -> dict[str, Any]:
        with as_airflow_errors():
            run = self.resume(context)
            report = write_report(run, None if run.start.graph == self.graph else _GRAPH_CHANGED)
            mail_fault = _notify(run, report, context)
        for sentence in as_sentences(report.problems(run.store).head(_PROBLEMS_LOGGED).collect()):
            self.log.warning("%s", sentence)
        if report.status == "Errored":
            raise AirflowFailException(report.message)
        self.log.info("%s", report.message)
        # What follows the report goes by the dataflow alone, so then it is left to the OutcomeOperator to fail.
        if mail_fault and not self.downstream_task_ids:
            raise AirflowException(_UNHEARD + mail_fault)
        return {"report": run.folder.report.key, **report.counts}


class OutcomeOperator(DataflowOperator):
    """The leaf beside the post-process tasks. Without it, one that follows a failure would turn the run green."""

    def execute(self, context: Context) -> None:
        with as_airflow_errors():
            run = self.resume(context)
            if mail_fault := _notify(run, read_report(run.folder) or write_report(run), context):
                raise AirflowException(_UNHEARD + mail_fault)


def _notify(run: Run, report: Report, context: Context) -> str | None:
    return notify(run, report, run_link(context["dag"].dag_id, context["run_id"]), context["dag_run"].clear_number or 0)
