"""What a run came to. It is worked out from the steps' receipts, in order, so timing changes nothing."""

from datetime import date
from typing import Literal

import msgspec
import polars as pl

from airflow_rcf.flows.outcomes import STEP, Outcomes
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.flows.step import Link, Step
from airflow_rcf.records.columns import ID
from airflow_rcf.records.ledger import MATCHED_PORTFOLIO, UNMATCHED_PORTFOLIO
from airflow_rcf.records.parts import CleanedUp
from airflow_rcf.reporting.failed_records import save_failed
from airflow_rcf.reporting.problems import as_sentences, problems_of
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.runs.start import FORMAT_VERSION
from airflow_rcf.settings.errors import plural
from airflow_rcf.store.base import Store

_ERRORS_SPELT_OUT = 10


class StepReport(msgspec.Struct, kw_only=True):
    key: str
    name: str
    type: str
    state: Literal["finished", "stopped", "not run"]
    inputs: list[Link]
    outputs: dict[str, int] = {}
    """How many live records left by each."""
    written: list[str] = []
    seconds: float = 0


class Report(msgspec.Struct, kw_only=True, rename="camel"):
    status: Literal["Completed", "Errored"]
    message: str
    counts: dict[str, int]
    flagged: int
    """How many of the skipped records a check flagged."""
    dataflow: str
    folder: str
    """Where the store keeps the run."""
    run_date: date
    file_date: date
    errors: list[str]
    files: list[SourceFile]
    steps: list[StepReport]
    attention: list[str] = []
    """What a person must act on. It is empty on an ordinary day."""
    is_dry: bool = False
    changes: list[str] = []
    """What a dry run would have changed."""
    format: int = FORMAT_VERSION

    def problems(self, store: Store) -> pl.LazyFrame:
        return RunFolder(store, self.folder).problems.scan()


def read_report(folder: RunFolder) -> Report | None:
    return folder.report.read_json(Report)


def write_report(run: Run, stop: str | None = None) -> Report:
    """`stop` says why the run was cut short, where no step could."""
    try:
        return _write_report(run, stop)
    except CleanedUp:
        if kept := read_report(run.folder):
            return kept
        raise


def _write_report(run: Run, stop: str | None) -> Report:
    receipts = run.receipts(run.steps)
    outcomes = Outcomes(run, receipts)
    counts, problems, is_dry = outcomes.counts(), problems_of(outcomes, receipts), run.start.options.is_dry
    errors = _errors(run, receipts, outcomes, problems, stop)
    more = [f"There are {len(errors) - _ERRORS_SPELT_OUT:,} more errors."] if errors[_ERRORS_SPELT_OUT:] else []
    report = Report(
        status="Errored" if errors else "Completed",
        message=" ".join([*errors[:_ERRORS_SPELT_OUT], *more, _summary(counts, is_dry)]),
        attention=[sentence for receipt in receipts.values() for sentence in receipt.attention],
        is_dry=is_dry,
        changes=[change for receipt in receipts.values() for change in receipt.changes],
        counts=counts,
        flagged=outcomes.faults.height - outcomes.failures.height,
        dataflow=run.dataflow_id,
        folder=run.folder.key,
        run_date=run.start.dates.run_date,
        file_date=run.start.dates.file_date,
        errors=errors,
        files=list(files_of(receipts).values()),
        steps=[_step_report(step, receipts) for step in run.steps],
    )
    save_failed(run, receipts, outcomes)
    run.folder.problems.write_frame(problems)
    run.folder.report.write_json(report)
    return report


def _errors(run: Run, receipts: Receipts, outcomes: Outcomes, problems: pl.DataFrame, stop: str | None) -> list[str]:
    stop = stop or next((receipt.stop for receipt in receipts.values() if receipt.stop), None)
    if stop is None and len(receipts) < len(run.steps):
        stop = (
            f"{run.steps[len(receipts)].name} did not finish: it was killed, or a step before it has run again since."
        )
    errors = [*filter(None, [stop]), *(error for receipt in receipts.values() for error in receipt.errors)]
    over = outcomes.over_limit()
    if over and over not in (stop or ""):
        errors.append(over)
    if not over and outcomes.has_failures_without_limit():
        errors.append("Records failed, and no maxErrors (MaxIngestionFailures) allows for that.")
    if errors and outcomes.failures.height:
        errors += (f"The first failure is {line}" for line in as_sentences(problems.head(1)) if line not in errors[0])
    matched = any(receipt.tallies.get(MATCHED_PORTFOLIO) for receipt in receipts.values())
    unmatched = any(receipt.tallies.get(UNMATCHED_PORTFOLIO) for receipt in receipts.values())
    if unmatched and not matched:
        first = outcomes.entries(UNMATCHED_PORTFOLIO).sort(ID, STEP).select(pl.first("message")).collect().item()
        errors.append(f"No record belongs to any of our portfolios. {first}")
    return errors


def _summary(counts: dict[str, int], is_dry: bool) -> str:
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in counts.items() if count and outcome != "read")
    dry = " This was a dry run: nothing was written." if is_dry else ""
    return f"Read {plural(counts['read'], 'record')}{': ' if outcomes else ''}{outcomes}.{dry}"


def _step_report(step: Step, receipts: Receipts) -> StepReport:
    report = StepReport(key=step.key, name=step.name, type=step.processor.title(), state="not run", inputs=step.inputs)
    if receipt := receipts.get(step):
        report.state = "stopped" if receipt.stop else "finished"
        report.written, report.seconds = receipt.written, receipt.seconds
        report.outputs = {port: flow.live for port, flow in receipt.flows.items()}
    return report
