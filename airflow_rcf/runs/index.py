"""The index of runs, with an entry for each time that one was started. Clearing a run erases nothing here."""

from collections.abc import Iterator
from datetime import date, datetime

from msgspec import Struct

from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import RunKind
from airflow_rcf.store.base import Store
from airflow_rcf.store.path import StorePath

_INDEX = "index"


class Result(Struct, kw_only=True):
    """What a report said."""

    status: str
    message: str
    counts: dict[str, int]
    plan: dict[str, dict[str, int]]
    attention: list[str]


class IndexEntry(Struct, kw_only=True):
    run: str
    """The run's folder."""
    attempt: str
    began: datetime
    run_date: date
    connection: str
    kind: RunKind
    about: str | None = None
    """The run that it replays, approves or undoes."""
    is_dry: bool = False
    is_forced: bool = False
    user: str | None = None
    reason: str | None = None
    results: list[Result] = []
    """None until it ends, and another each time that some of its tasks are run again."""


class RunIndex:
    def __init__(self, store: Store) -> None:
        self._store, self._path = store, StorePath(store, _INDEX)

    def add(self, entry: IndexEntry) -> None:
        self._file(entry.run, entry.began).write_json(entry)

    def add_result(self, folder: RunFolder, began: datetime, result: Result) -> None:
        """A run of format 1 has no entry, and gets none."""
        entry = self._file(folder.key, began).read_json(IndexEntry)
        if entry and entry.results[-1:] != [result]:
            entry.results.append(result)
            self.add(entry)

    def runs(self, dataflow_id: str | None = None) -> list[RunFolder]:
        """The runs of one dataflow or of all, newest first. No entry is opened."""
        return list(dict.fromkeys(folder for folder, _ in self._listed(dataflow_id)))

    def entries(self, dataflow_id: str | None = None) -> Iterator[IndexEntry]:
        """Newest first. Each is read only when it is reached."""
        return filter(None, (file.read_json(IndexEntry) for _, file in self._listed(dataflow_id)))

    def _file(self, run: str, began: datetime) -> StorePath:
        folder = RunFolder(self._store, run)
        return self._path / folder.dataflow_id / f"{began:%Y%m%dT%H%M%S%f}.{folder.name}.json"

    def _listed(self, dataflow_id: str | None) -> list[tuple[RunFolder, StorePath]]:
        files = (self._path / dataflow_id if dataflow_id else self._path).files().values()
        listed = []
        for file in sorted(files, key=lambda file: file.key.rpartition("/")[2], reverse=True):
            _, dataflow, name = file.key.split("/")
            run = name.partition(".")[2].removesuffix(".json")
            listed.append((RunFolder.of(self._store, dataflow, run), file))
        return listed
