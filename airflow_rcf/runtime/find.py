"""Finding a run in the store."""

from pathlib import Path

from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import Stop, suggest
from airflow_rcf.store.base import Store


def find_run(store: Store, name: str | None = None) -> RunFolder:
    """A run that has a report: the latest of all, of a DAG id or of a definition, or one by its id."""
    if name and name.endswith(".json") and Path(name).is_file():
        name = load_dataflow(Path(name)).id
    folders = RunFolder.reported(store)
    found = [folder for folder in folders if not name or _is_named(folder, name)]
    if found:
        return max(found, key=lambda folder: folder.read_start().began)
    if not name:
        raise Stop("No run has finished yet.")
    known = {part for folder in folders for part in (folder.dataflow_id, folder.name)}
    raise Stop(f'There is no finished run of "{name}".{suggest(name, known)}')


def _is_named(folder: RunFolder, name: str) -> bool:
    return name in (folder.key, folder.dataflow_id) or folder == RunFolder.of(folder.store, folder.dataflow_id, name)
