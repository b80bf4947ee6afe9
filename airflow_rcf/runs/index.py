"""The index of runs, with an entry for each time that one was started. Clearing a run erases nothing here."""

import logging
from collections.abc import Iterator
from datetime import date, datetime

from msgspec import Struct

from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.start import RunKind, Start
from airflow_rcf.store.base import Damaged, Store
from airflow_rcf.store.path import StorePath

log = logging.getLogger(__name__)
_INDEX = "index"


class Result(Struct, kw_only=True):
    """What a report said."""

    status: str
    message: str
    counts: dict[str, int]
    plan: dict[str, dict[str, int]]
    attention: list[str]
    is_refused: bool = False
    """Whether it was an approval or an undo that stopped before it wrote anything."""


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
    is_refused: bool = False
    """Whether it was not allowed to start."""
    user: str | None = None
    reason: str | None = None
    results: list[Result] = []
    """None until it ends, and another each time that some of its tasks are run again."""

    @property
    def is_real(self) -> bool:
        """Whether it may have changed the book."""
        was_refused = self.is_refused or (bool(self.results) and all(one.is_refused for one in self.results))
        return not (self.is_dry or self.kind == "history" or was_refused)


class RunIndex:
    def __init__(self, store: Store) -> None:
        self._store, self._path = store, StorePath(store, _INDEX)

    def add(self, folder: RunFolder, start: Start, connection: str) -> None:
        options = start.options
        entry = IndexEntry(
            run=folder.key,
            attempt=start.attempt,
            began=start.began,
            run_date=start.dates.run_date,
            connection=connection,
            kind=options.kind,
            about=start.about,
            is_dry=options.is_dry,
            is_forced=options.force,
            is_refused=start.refusal is not None,
            user=options.user,
            reason=options.reason,
        )
        self._file(folder, start.began).write_json(entry)

    def add_result(self, folder: RunFolder, began: datetime, result: Result) -> None:
        """A run of format 1 has no entry, and gets none."""
        file = self._file(folder, began)
        entry = _read_if_sound(file)
        if entry and entry.results[-1:] != [result]:
            entry.results.append(result)
            file.write_json(entry)

    def runs(self, dataflow_id: str | None = None) -> list[RunFolder]:
        """The runs of one dataflow or of all, newest first. No entry is opened."""
        return list(dict.fromkeys(map(self._folder_of, self._files(dataflow_id))))

    def entries(self, dataflow_id: str | None = None) -> Iterator[IndexEntry]:
        """Newest first. Each is read only when it is reached, and a damaged one raises `Damaged`."""
        return filter(None, (file.read_json(IndexEntry) for file in self._files(dataflow_id)))

    def since(self, dataflow_id: str, moment: datetime) -> list[IndexEntry]:
        """The entries that began after a moment, newest first, less any that is damaged."""
        later = (file for file in self._files(dataflow_id) if _name_of(file).partition(".")[0] > _stamp(moment))
        return list(filter(None, map(_read_if_sound, later)))

    def _file(self, folder: RunFolder, began: datetime) -> StorePath:
        return self._path / folder.dataflow_id / f"{_stamp(began)}.{folder.name}.json"

    def _folder_of(self, file: StorePath) -> RunFolder:
        return RunFolder.named(self._store, file.key.split("/")[1], _name_of(file).split(".")[1])

    def _files(self, dataflow_id: str | None) -> list[StorePath]:
        files = (self._path / dataflow_id if dataflow_id else self._path).files().values()
        return sorted((file for file in files if file.key.endswith(".json")), key=_name_of, reverse=True)


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y%m%dT%H%M%S%f}"


def _name_of(file: StorePath) -> str:
    return file.key.rpartition("/")[2]


def _read_if_sound(file: StorePath) -> IndexEntry | None:
    try:
        return file.read_json(IndexEntry)
    except Damaged as error:
        log.warning("%s", error)
        return None
