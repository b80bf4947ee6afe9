"""Starting a run, and taking it up again in another process."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import msgspec

from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.run import FORMAT_VERSION, Options, Run, Start
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.overrides import apply_overrides
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.names import slug
from airflow_rcf.store.base import Store


def run_folder(dataflow_id: str, run_id: str) -> str:
    """A checksum keeps apart ids that differ only in what a folder's name cannot hold."""
    name = run_id if slug(run_id) == run_id else f"{slug(run_id)}-{hashlib.sha256(run_id.encode()).hexdigest()[:6]}"
    return f"runs/{slug(dataflow_id)}/{name}"


def start_run(
    dataflow: Dataflow, store: Store, run_id: str, dates: Dates, options: Options, local: Path | None = None
) -> Run:
    """A replay takes the dates and the row limit of the run that it mends, as it takes its records."""
    row_limit = options.row_limit or dataflow.details.row_limit
    if options.replay:
        mended = read_start(store, Replay(options.replay, dataflow.id, store).folder)
        dates, row_limit = mended.dates, mended.options.row_limit
    start = Start(
        attempt=uuid4().hex[:12],
        began=datetime.now(UTC),
        dates=dates,
        options=msgspec.structs.replace(options, row_limit=row_limit),
        definition=dataflow.file,
        documents=dataflow.documents.texts,
        graph=dataflow.graph,
    )
    run = _run(dataflow, store, run_folder(dataflow.id, run_id), start, local)
    if run.replay and not options.force:
        _refuse_stale_replay(run, run.replay.folder)
    store.remove(f"{run.folder}/report.json")
    store.write(f"{run.folder}/start.json", msgspec.json.format(msgspec.json.encode(start)))
    return run


def _refuse_stale_replay(run: Run, mended: str) -> None:
    began, *lineage = (run.store.read(run.last_writer_key) or b"").decode().split("\n")
    if lineage and mended not in lineage and datetime.fromisoformat(began) > read_start(run.store, mended).began:
        raise Stop(
            f"{lineage[0]} has written for {run.start.dates.run_date} since {mended}, and a replay could undo that. "
            "Replay its failed records instead, or force this run."
        )


def read_start(store: Store, folder: str) -> Start:
    if (stored := store.read(f"{folder}/start.json")) is None:
        raise Stop(f"The store has no run {folder}. It never started, or this machine does not share the store.")
    if (version := msgspec.json.decode(stored)["format"]) > FORMAT_VERSION:
        raise Stop(f"{folder} has format {version}, from a later airflow-rcf. Upgrade to open it.")
    return msgspec.json.decode(stored, type=Start)


def resume_run(store: Store, folder: str, home: Path, local: Path | None = None) -> Run:
    """The run, with the definition as it was when it started. `home` is the definition's folder here."""
    start = read_start(store, folder)
    return _run(load_dataflow(home / start.definition, start.documents), store, folder, start, local)


def _run(dataflow: Dataflow, store: Store, folder: str, start: Start, local: Path | None) -> Run:
    apply_overrides(dataflow.steps, start.options.overrides)
    return Run(
        store, folder, dataflow.id, dataflow.steps, dataflow.details.max_errors, dataflow.environment(local), start
    )
