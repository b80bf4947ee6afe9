"""What a run came to. It is worked out from the steps' receipts, in order, so timing changes nothing."""

from collections import Counter
from collections.abc import Iterator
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
from airflow_rcf.reporting.unfinished import journal_writes
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.index import Result, RunIndex
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.runs.start import FORMAT_VERSION, Options, RunKind
from airflow_rcf.settings.errors import plural, quoted
from airflow_rcf.store.base import Store

_ERRORS_SPELT_OUT, _CHANGES_LISTED = 10, 200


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
    plan: dict[str, dict[str, int]] = {}
    """For each entity, how many were new, changed, removed and unchanged, or were just written."""
    held: dict[str, int] = {}
    """For each entity, how many changes the rules held for approval."""
    changes: list[str] = []
    """The first of the changes, in words. For a history search, what it found."""
    kind: RunKind = "load"
    about: str | None = None
    """The folder of the run that it replayed, approved or undid."""
    user: str | None = None
    reason: str | None = None
    forced: bool = False
    format: int = FORMAT_VERSION

    @property
    def is_refused(self) -> bool:
        """Whether it is an approval or an undo that stopped before it wrote anything."""
        stopped_early = all(step.state == "stopped" and not step.written for step in self.steps)
        return self.kind in ("approval", "undo") and stopped_early

    def problems(self, store: Store) -> pl.LazyFrame:
        return RunFolder(store, self.folder).problems.scan_checked()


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
    counts, problems, options = outcomes.counts(), problems_of(outcomes, receipts), run.start.options
    errors = _errors(run, receipts, outcomes, problems, stop)
    more = [f"There are {len(errors) - _ERRORS_SPELT_OUT:,} more errors."] if errors[_ERRORS_SPELT_OUT:] else []
    flagged, held = outcomes.faults.height - outcomes.failures.height, _held(receipts)
    report = Report(
        status="Errored" if errors else "Completed",
        message=" ".join([*errors[:_ERRORS_SPELT_OUT], *more, *_summary(counts, receipts, options)]),
        attention=list(dict.fromkeys(_attention(receipts, counts | {"flagged": flagged}, held, options))),
        is_dry=options.is_dry,
        plan=_plan(receipts),
        held=held,
        changes=_changes(receipts),
        kind=options.kind,
        about=run.start.about,
        user=options.user,
        reason=options.reason,
        forced=options.force,
        counts=counts,
        flagged=flagged,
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
    RunIndex(run.store).add_result(run.folder, run.start.began, _result(report))
    return report


def _result(report: Report) -> Result:
    return Result(
        status=report.status,
        message=report.message,
        counts=report.counts,
        plan=report.plan,
        attention=report.attention,
        is_refused=report.is_refused,
    )


def _plan(receipts: Receipts) -> dict[str, dict[str, int]]:
    totals: dict[str, Counter[str]] = {}
    for receipt in receipts.values():
        for entity, counts in receipt.plan.items():
            totals.setdefault(entity, Counter()).update(counts)
    return {entity: dict(counts) for entity, counts in totals.items()}


def _held(receipts: Receipts) -> dict[str, int]:
    return dict(sum((Counter(receipt.held) for receipt in receipts.values()), Counter[str]()))


def _changes(receipts: Receipts) -> list[str]:
    """Where there are too many to list, each step has a share, so that new instruments cannot hide a cancel."""
    by_step = [receipt.changes for receipt in receipts.values()]
    share = _CHANGES_LISTED
    while sum(min(len(changes), share) for changes in by_step) > _CHANGES_LISTED:
        share -= 1
    return [change for changes in by_step for change in changes[:share]]


def _attention(receipts: Receipts, counts: dict[str, int], held: dict[str, int], options: Options) -> Iterator[str]:
    unloaded = [f"{counts[outcome]:,} {outcome}" for outcome in ("failed", "flagged", "pending") if counts[outcome]]
    if unloaded:
        yield f"Some records did not load: {', '.join(unloaded)}."
    if held and not options.is_dry:
        yield f"Changes to {' and '.join(held)} are held. If they are right, apply them with rcf approve."
    for receipt in receipts.values():
        yield from receipt.attention


def _errors(run: Run, receipts: Receipts, outcomes: Outcomes, problems: pl.DataFrame, stop: str | None) -> list[str]:
    stop = stop or next((receipt.stop for receipt in receipts.values() if receipt.stop), None)
    if stop is None and len(receipts) < len(run.steps):
        step = run.steps[len(receipts)]
        stop = f"{step.name} did not finish: it was killed, or a step before it has run again since."
        if step.is_sink:
            stop = " ".join([stop, *journal_writes(run.folder, run.start)])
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


def _summary(counts: dict[str, int], receipts: Receipts, options: Options) -> Iterator[str]:
    if options.reads_sources:
        outcomes = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count and name != "read")
        yield f"Read {plural(counts['read'], 'record')}{': ' if outcomes else ''}{outcomes}."
    elif options.history:
        yield f"Searched the journal for {quoted(options.history)}."
    else:
        for receipt in receipts.values():
            yield from receipt.written if receipt.written or receipt.stop else ["Nothing was changed."]
    if options.is_dry:
        yield "This was a dry run: nothing was written."


def _step_report(step: Step, receipts: Receipts) -> StepReport:
    report = StepReport(key=step.key, name=step.name, type=step.processor.title(), state="not run", inputs=step.inputs)
    if receipt := receipts.get(step):
        report.state = "stopped" if receipt.stop else "finished"
        report.written, report.seconds = receipt.written, receipt.seconds
        report.outputs = {port: flow.live for port, flow in receipt.flows.items()}
    return report
