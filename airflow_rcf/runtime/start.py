"""Starting a run, and taking it up again in another process."""

from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

from msgspec.structs import replace

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.executor.steps import stop_step
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.run import Run
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.history import latest_run_date
from airflow_rcf.runs.index import RunIndex
from airflow_rcf.runs.start import Options, Start
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.overrides import apply_overrides
from airflow_rcf.runtime.replays import earlier_replays, refuse_stale_replay
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store


def start_run(
    dataflow: Dataflow, store: Store, run_id: str, dates: Dates, options: Options, local: Path | None = None
) -> Run:
    """Store a new run's start, or raise `Stop` and store nothing.

    A replay, an approval or an undo takes the dates of the run that it is about.
    """
    options = replace(
        options,
        row_limit=options.row_limit or dataflow.details.row_limit,
        is_dry=options.is_dry and not options.history,  # a search writes nothing as it is
        reason=" ".join((options.reason or "").split()) or None,
    )
    _check_request(options)
    start = _new_start(dataflow, dates, options)
    target = _target(dataflow.id, store, options)
    if target:
        start = _following(start, target)
    if options.reads_sources:
        _refuse_future_date(start)
    run = _run(dataflow, RunFolder.of(store, dataflow.id, run_id), start, local)
    if run.replay and not options.force:
        refuse_stale_replay(run, run.replay.folder)
    _store_start(run)
    return run


def record_refusal(dataflow: Dataflow, store: Store, run_id: str, dates: Dates, options: Options, why: str) -> None:
    """Store a run that could not start as one that stopped at its first step, so that a report and a mail say why."""
    start = replace(_new_start(dataflow, dates, replace(options, replay=None, overrides={})), refusal=why)
    run = _run(dataflow, RunFolder.of(store, dataflow.id, run_id), start, None)
    _store_start(run)
    stop_step(run, run.steps[0], why)


def resume_run(folder: RunFolder, home: Path, local: Path | None = None) -> Run:
    """The run, with the definition as it was when it started. `home` is the definition's folder here."""
    start = folder.read_start()
    return _run(stored_dataflow(start, home), folder, start, local)


def stored_dataflow(start: Start, home: Path) -> Dataflow:
    return load_dataflow(home / start.definition, start.documents)


def _check_request(options: Options) -> None:
    asked = [name for name in ("replay", "approve", "undo", "history") if getattr(options, name)]
    if len(asked) > 1:
        raise Stop(f"A run does one thing at a time, and this one was given {' and '.join(asked)}.")
    if options.portfolio is not None and not (options.approve and "/" in options.portfolio):
        raise Stop(f'The portfolio "{options.portfolio}" must be written as SCOPE/CODE, and is only for an approval.')
    if (options.approve or options.undo) and not options.reason:
        raise Stop(f"An {options.kind} needs a reason, which is kept in the journal.")


def _refuse_future_date(start: Start) -> None:
    if start.dates.run_date > latest_run_date(start.began):
        raise Stop(f"The run date {start.dates.run_date} is later than tomorrow. Nothing was read or written.")


def _target(dataflow_id: str, store: Store, options: Options) -> RunFolder | None:
    """The run that this one is about. For an approval, an earlier approval stands for the run that it approved."""
    if options.replay:
        return Replay(options.replay, dataflow_id, store).folder
    key = options.approve or options.undo
    if not key:
        return None
    target = RunFolder(store, key)
    if not target.belongs_to(dataflow_id):
        raise Stop(f"{target} is not a run of {dataflow_id}.")
    start = target.read_start()
    return RunFolder(store, start.about) if options.approve and start.options.approve and start.about else target


def _following(start: Start, target: RunFolder) -> Start:
    """The start, with what it takes over from the run that it is about."""
    earlier, options = target.read_start(), start.options
    options = replace(options, is_backfill=options.is_backfill or earlier.options.is_backfill)
    if options.approve:
        options = replace(options, approve=target.key)
    if options.replay:
        replays = options.earlier_replays or earlier_replays(target)
        options = replace(options, row_limit=earlier.options.row_limit, earlier_replays=replays)
    return replace(start, dates=earlier.dates, options=options, about=target.key)


def _new_start(dataflow: Dataflow, dates: Dates, options: Options) -> Start:
    return Start(
        attempt=uuid4().hex[:12],
        began=datetime.now(UTC),
        dates=dates,
        options=options,
        definition=dataflow.file,
        documents=dataflow.documents.texts,
        graph=dataflow.graph,
    )


def _store_start(run: Run) -> None:
    run.folder.report.remove()
    run.folder.start.write_json(run.start)
    RunIndex(run.store).add(run.folder, run.start, run.environment.connection_id)


def _run(dataflow: Dataflow, folder: RunFolder, start: Start, local: Path | None) -> Run:
    apply_overrides(dataflow.steps, start.options.overrides)
    steps, details, environment = dataflow.steps, dataflow.details, dataflow.environment(local)
    if not start.options.reads_sources:
        from airflow_rcf.remedies.steps import remedy_step

        steps = [remedy_step(start.options)]
    return Run(folder, dataflow.id, steps, details.max_errors, environment, start, details.ignore_portfolio_codes)
