"""Finding a run in the store."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.index import RunIndex
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import Stop, quoted, suggest
from airflow_rcf.store.base import Store


def all_runs(store: Store, dataflow_id: str | None = None) -> Iterator[RunFolder]:
    """The runs of one dataflow or of all, newest first. Those of format 1 are not in the index, and come last."""
    indexed = RunIndex(store).runs(dataflow_id)
    yield from indexed
    yield from sorted(set(RunFolder.reported(store, dataflow_id)) - set(indexed), key=_began, reverse=True)


def find_run(store: Store, name: str | None = None, with_records: bool = False) -> RunFolder:
    """The latest run of all, of a DAG id or of a definition, or one by its id. It may not have finished.

    `with_records` passes over approvals, undos and history searches, unless one is named.
    """
    name = _dataflow_id_or(name)
    for folder in all_runs(store):
        if name and _has_id(folder, name):
            return folder
        if name in (None, folder.dataflow_id) and (not with_records or folder.read_start().options.reads_sources):
            return folder
    raise _not_found(store, name)


def find_target(store: Store, name: str | None, is_undo: bool) -> RunFolder:
    """The run to approve or undo. Unlike `find_run`, this never chooses among dataflows."""
    name, dataflow_ids = _dataflow_id_or(name), RunFolder.dataflow_ids(store)
    if name is None and len(dataflow_ids) > 1:
        raise Stop(f"The store has several dataflows. Name a run, or one of these: {quoted(dataflow_ids)}.")
    if name is None and dataflow_ids:
        name = dataflow_ids[0]
    if name is None:
        raise _not_found(store, name)
    return latest_real_run(store, name, is_undo) if name in dataflow_ids else run_with_id(store, name)


def run_with_id(store: Store, name: str, dataflow_id: str | None = None) -> RunFolder:
    found = [folder for folder in all_runs(store, dataflow_id) if _has_id(folder, name)]
    if not found:
        raise _not_found(store, name, dataflow_id)
    if len(found) > 1:
        raise Stop(f'Several dataflows have a run "{name}". Name one of these: {quoted(found)}.')
    return found[0]


def latest_real_run(store: Store, dataflow_id: str, is_undo: bool, before: datetime | None = None) -> RunFolder:
    """The latest run that may have changed the book, of those that began `before` a moment."""
    for entry in RunIndex(store).entries(dataflow_id):
        if not entry.is_real or (before and entry.began > before):
            continue
        if is_undo and entry.kind == "undo":
            raise Stop(
                f"The latest run is itself an undo, of {entry.about}. Name the run to undo. "
                f"To put back what was undone, name {entry.run}."
            )
        return RunFolder(store, entry.run)
    raise Stop(f"{dataflow_id} has no run to {'undo' if is_undo else 'approve'}.")


def _dataflow_id_or(name: str | None) -> str | None:
    """A definition's path stands for its DAG id."""
    return load_dataflow(Path(name)).id if name and name.endswith(".json") and Path(name).is_file() else name


def _has_id(folder: RunFolder, name: str) -> bool:
    return name in (folder.key, folder.name) or folder == RunFolder.of(folder.store, folder.dataflow_id, name)


def _not_found(store: Store, name: str | None, dataflow_id: str | None = None) -> Stop:
    if name is None:
        return Stop("The store has no run yet.")
    known = {part for folder in all_runs(store, dataflow_id) for part in (folder.dataflow_id, folder.name)}
    return Stop(f'There is no run "{name}".{suggest(name, known - {dataflow_id or ""})}')


def _began(folder: RunFolder) -> datetime:
    try:
        return folder.read_start().began
    except Stop:  # one damaged run must not hide the others
        return folder.store.last_change(folder.key) or datetime.min.replace(tzinfo=UTC)
