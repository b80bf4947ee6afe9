"""Starting a run, and taking it up again in another process."""

from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import msgspec

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.run import Run
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import Options, Start
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.overrides import apply_overrides
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store


def start_run(
    dataflow: Dataflow, store: Store, run_id: str, dates: Dates, options: Options, local: Path | None = None
) -> Run:
    """Store a new run's start. A replay takes over what the records of the run that it mends were read with."""
    options = msgspec.structs.replace(options, row_limit=options.row_limit or dataflow.details.row_limit)
    if options.replay:
        mended = Replay(options.replay, dataflow.id, store).folder.read_start()
        dates = mended.dates
        is_backfill = options.is_backfill or mended.options.is_backfill
        options = msgspec.structs.replace(options, row_limit=mended.options.row_limit, is_backfill=is_backfill)
    start = Start(
        attempt=uuid4().hex[:12],
        began=datetime.now(UTC),
        dates=dates,
        options=options,
        definition=dataflow.file,
        documents=dataflow.documents.texts,
        graph=dataflow.graph,
    )
    run = _run(dataflow, RunFolder.of(store, dataflow.id, run_id), start, local)
    if run.replay and not options.force:
        _refuse_stale_replay(run, run.replay.folder)
    run.folder.report.remove()
    run.folder.start.write_json(start)
    return run


def resume_run(folder: RunFolder, home: Path, local: Path | None = None) -> Run:
    """The run, with the definition as it was when it started. `home` is the definition's folder here."""
    start = folder.read_start()
    return _run(load_dataflow(home / start.definition, start.documents), folder, start, local)


def _refuse_stale_replay(run: Run, mended: RunFolder) -> None:
    run_date = run.start.dates.run_date
    last = run.history.last_write(run_date)
    if last and mended.key not in last.runs and last.began > mended.read_start().began:
        raise Stop(
            f"{last.runs[0]} has written for {run_date} since {mended}, and a replay could undo that. "
            "Replay its failed records instead, or force this run."
        )


def _run(dataflow: Dataflow, folder: RunFolder, start: Start, local: Path | None) -> Run:
    apply_overrides(dataflow.steps, start.options.overrides)
    details, environment = dataflow.details, dataflow.environment(local)
    return Run(
        folder, dataflow.id, dataflow.steps, details.max_errors, environment, start, details.ignore_portfolio_codes
    )
