"""Finding a run in the store."""

from pathlib import Path

from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import read_start, run_folder
from airflow_rcf.settings.errors import Stop, suggest
from airflow_rcf.store.base import Store


def find_run(store: Store, name: str | None = None) -> str:
    """The folder of a run that has a report: the latest of all, of a DAG id or of a definition, or one by its id."""
    if name and name.endswith(".json") and Path(name).is_file():
        name = load_dataflow(Path(name)).id
    folders = [key.removesuffix("/report.json") for key in store.keys("runs") if key.split("/")[3:] == ["report.json"]]
    found = [
        one
        for one in folders
        if not name or name in (one, one.split("/")[1]) or one == run_folder(one.split("/")[1], name)
    ]
    if not found:
        known = {part for one in folders for part in one.split("/")[1:]}
        raise Stop(
            f'There is no finished run of "{name}".{suggest(name, known)}' if name else "No run has finished yet."
        )
    return max(found, key=lambda folder: read_start(store, folder).began)
