"""The tasks of a dataflow's DAG. They hold only names: the definition is read from the run's stored copy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow.sdk import BaseOperator, Context
from airflow.sdk.exceptions import AirflowException, AirflowFailException
from msgspec.structs import replace

from airflow_rcf.dag.form import RunRequest, asks_for_dry_run, with_target
from airflow_rcf.dag.mail import run_link
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.executor.steps import execute_step
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.notifications.dispatch import notify
from airflow_rcf.reporting.problems import as_sentences
from airflow_rcf.reporting.report import Report, read_report, write_report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.receipt import Receipt
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.retention import apply_retention
from airflow_rcf.runtime.start import record_refusal, resume_run, start_run
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.store.configured import configured_store

_PROBLEMS_LOGGED = 50
_UNHEARD = "The dataflow completed and needs attention, and the mail about that could not be sent. "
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
        if run.start.refusal:  # someone has marked `start` as a success
            raise Stop(run.start.refusal)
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
                store, dates = configured_store(), asked.dates(dataflow, context)
                options = with_target(asked.options(context), store, context)
                run = start_run(dataflow, store, context["run_id"], dates, options)
            except Stop as error:
                _record_refusal(dataflow, asked, context, str(error))
                raise
        apply_retention(run)
        for warning in dataflow.warnings:
            self.log.warning("%s", warning)
        return {"run": run.folder.key, **_dates_of(run)}


def _record_refusal(dataflow: Dataflow, asked: RunRequest, context: Context, why: str) -> None:
    """`asked` is empty if the configuration could not be read."""
    dag_run = context["dag_run"]
    is_backfill = asked.for_backfill or dag_run.run_type == "backfill"
    options = replace(asked.options(context), is_dry=asks_for_dry_run(dag_run.conf), is_backfill=is_backfill)
    record_refusal(dataflow, configured_store(), context["run_id"], asked.dates(dataflow, context), options, why)


def _dates_of(run: Run) -> dict[str, str]:
    return {"run_date": str(run.start.dates.run_date), "file_date": str(run.start.dates.file_date)}


class ProcessorOperator(DataflowOperator):
    """Runs one processor. Its XCom is where the receipt is, and how many records left by each output.

    In an approval, an undo or a history search, the task that `is_first` does that instead, and the others nothing.
    """

    def __init__(self, *, is_first: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.is_first = is_first

    def execute(self, context: Context) -> dict[str, Any]:
        with as_airflow_errors():
            run = self.resume_unchanged(context)
            if not run.start.options.reads_sources:
                self._take_part_in_remedy(run, context)
                return {}
            step = run.step(self.task_id)
            receipt = self._execute(run, step)
        self._emit_assets(run, context, is_whole=not receipt.errors)
        return {
            "receipt": run.folder.receipt(step.key).key,
            "records": {port: flow.live for port, flow in receipt.flows.items()},
        }

    def _execute(self, run: Run, step: Step) -> Receipt:
        receipt = execute_step(run, step)
        for message in (*receipt.notes, *receipt.errors, *receipt.attention):
            self.log.warning("%s", message)
        for message in receipt.written:
            self.log.info("%s", message)
        return receipt

    def _take_part_in_remedy(self, run: Run, context: Context) -> None:
        """After an approval, a sink whose changes were held emits its asset. Every sink waits for the first task."""
        if self.is_first:
            for change in self._execute(run, run.steps[0]).changes:
                self.log.info("%s", change)
        options = run.start.options
        approved = RunFolder(run.store, options.approve) if options.approve else None
        before = approved.read_receipt(self.task_id) if approved else None
        if approved is None or before is None or not before.held:
            self.outlets = []
            return
        report, receipt = read_report(approved), run.folder.read_receipt(run.steps[0].key)
        is_sound = report and not report.counts["failed"] and receipt and not receipt.errors
        self._emit_assets(run, context, is_whole=bool(is_sound and not options.portfolio))

    def _emit_assets(self, run: Run, context: Context, is_whole: bool) -> None:
        if run.start.options.is_dry:
            self.outlets = []  # Airflow reads them once `execute` returns
        for asset in self.outlets:
            context["outlet_events"][asset].extra = {"run": run.folder.key, **_dates_of(run), "whole": is_whole}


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
