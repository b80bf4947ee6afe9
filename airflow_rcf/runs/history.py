"""What a dataflow's runs remember for the runs after them. No other module spells a key under `history/`."""

import hashlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import date, datetime
from typing import NamedTuple
from uuid import uuid4

import polars as pl

from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.names import slug
from airflow_rcf.store.base import Store
from airflow_rcf.store.path import StorePath


class LastWrite(NamedTuple):
    began: datetime
    runs: Sequence[str]
    """The folder of the run that wrote, then that of any run that it replayed."""


class History:
    """What one dataflow has written to one book. A dry run reads it, and adds nothing to it."""

    def __init__(self, store: Store, dataflow_id: str, connection_id: str, is_dry: bool) -> None:
        self._path = _folder_of(store, dataflow_id) / slug(connection_id)
        self._is_dry = is_dry

    def lock(self) -> AbstractContextManager[object]:
        """Wait until no other run of the dataflow is writing to the book."""
        return self._path.store.lock((self._path / "writing.lock").key)

    def last_write(self, run_date: date) -> LastWrite | None:
        began, *runs = (self._path / f"dates/{run_date}").read_text().split("\n")
        return LastWrite(datetime.fromisoformat(began), runs) if runs else None

    def record_write(self, run_date: date, write: LastWrite) -> None:
        if not self._is_dry:
            (self._path / f"dates/{run_date}").write_text("\n".join([write.began.isoformat(), *write.runs]))

    def date_loaded_for(self, file: SourceFile) -> date | None:
        """The run date that was last stamped on a file of this name, time and checksum."""
        path = self._file_path(file)
        day = path.read_text() if path else ""
        return date.fromisoformat(day) if day else None

    def record_file(self, file: SourceFile, run_date: date) -> None:
        path = self._file_path(file)
        if path and not self._is_dry:
            path.write_text(run_date.isoformat())

    def _file_path(self, file: SourceFile) -> StorePath | None:
        """None for a reply or a result set, which cannot be known again."""
        if not (file.modified and file.sha256):
            return None
        identity = f"{file.name}|{file.modified.timestamp()}|{file.sha256}"
        return self._path / "files" / hashlib.sha256(identity.encode()).hexdigest()

    def transactions_after(self, run_date: date) -> pl.LazyFrame | None:
        """The keys that runs for later dates wrote or cancelled, each with that run's `day`."""
        parts = []
        for name, path in (self._path / "transactions").files().items():
            day = name.split("/")[0]
            if day > run_date.isoformat():
                parts.append(path.scan().with_columns(day=pl.lit(day)))
        return pl.concat(parts) if parts else None

    def record_transactions(self, keys: pl.DataFrame, run_date: date) -> None:
        if not self._is_dry:
            (self._path / f"transactions/{run_date}/{uuid4().hex}.parquet").write_frame(keys)


def seen_deliveries(store: Store, dataflow_id: str) -> StorePath:
    """The file in which a File trigger remembers what it has started runs for."""
    return _folder_of(store, dataflow_id) / "deliveries.json"


def _folder_of(store: Store, dataflow_id: str) -> StorePath:
    return StorePath(store, f"history/{dataflow_id}")
