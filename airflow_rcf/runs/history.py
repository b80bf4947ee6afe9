"""What a dataflow's runs remember for the runs after them. No other module spells a key under `history/`."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from airflow_rcf.runs.entry import LoadedFile
from airflow_rcf.settings.names import slug
from airflow_rcf.store.base import Store
from airflow_rcf.store.path import StorePath


class LastWrite(NamedTuple):
    began: datetime
    runs: Sequence[str]
    """The folder of the run that wrote, then that of any run that it replayed, approved or undid."""


class History:
    """When one dataflow last wrote for each date. A dry run reads it, and adds nothing to it."""

    def __init__(self, store: Store, dataflow_id: str, connection_id: str, is_dry: bool) -> None:
        self._path = _folder_of(store, dataflow_id) / slug(connection_id)
        self._is_dry = is_dry

    def lock(self) -> AbstractContextManager[object]:
        """Wait until no other run of the dataflow is writing."""
        return self._path.store.lock((self._path / "writing.lock").key)

    def last_write(self, run_date: date) -> LastWrite | None:
        began, *runs = (self._path / f"dates/{run_date}").read_text().split("\n")
        return LastWrite(datetime.fromisoformat(began), runs) if runs else None

    def record_write(self, run_date: date, write: LastWrite) -> None:
        if not self._is_dry:
            (self._path / f"dates/{run_date}").write_text("\n".join([write.began.isoformat(), *write.runs]))

    # Format 1 had no journal. What it remembered here is read, and never added to.

    def date_loaded_for(self, file: LoadedFile) -> date | None:
        """The run date that was last stamped on a file of this name, time and checksum."""
        if not (file.modified and file.sha256):
            return None
        identity = f"{file.name}|{file.modified.timestamp()}|{file.sha256}"
        day = (self._path / "files" / hashlib.sha256(identity.encode()).hexdigest()).read_text()
        return date.fromisoformat(day) if day and not self._was_misdated(date.fromisoformat(day)) else None

    def transactions_after(self, run_date: date) -> pl.LazyFrame | None:
        """The keys that runs for later dates wrote or cancelled, each with that run's `run_date`."""
        folder, parts = self._path / "transactions", []
        for day in map(date.fromisoformat, folder.store.folders(folder.key)):
            if day > run_date and not self._was_misdated(day):
                parts += [part.scan().with_columns(run_date=day) for part in (folder / str(day)).files().values()]
        return pl.concat(parts) if parts else None

    def _was_misdated(self, run_date: date) -> bool:
        """Whether the last run for that date was made before the date's eve."""
        last = self.last_write(run_date)
        return run_date > latest_run_date(last.began if last else datetime.now(UTC))


def latest_run_date(now: datetime) -> date:
    """It is already tomorrow somewhere."""
    return now.date() + timedelta(days=1)


def seen_deliveries(store: Store, dataflow_id: str) -> StorePath:
    """The file in which a File trigger remembers what it has started runs for."""
    return _folder_of(store, dataflow_id) / "deliveries.json"


def _folder_of(store: Store, dataflow_id: str) -> StorePath:
    return StorePath(store, f"history/{dataflow_id}")
