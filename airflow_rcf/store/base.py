"""Where runs keep their flows, receipts and reports."""

import io
from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path

import polars as pl

from airflow_rcf.settings.errors import Stop


class Damaged(Stop):
    """A stored file that is not as it was written."""

    def __init__(self, key: str, cause: object) -> None:
        detail = str(cause).partition("\n")[0].rstrip(".")
        super().__init__(f"The store's file {key} is damaged: {detail}. Restore it from a backup.")


class Store(ABC):
    """Files under keys such as `runs/trades/monday/report.json`. Each appears whole or not at all."""

    @abstractmethod
    def creating(self, key: str, is_durable: bool = False) -> AbstractContextManager[Path]:
        """A local file to fill, which is stored when the block ends. A durable one outlasts a power cut."""

    @abstractmethod
    def fetch(self, key: str) -> Path:
        """A local file with the key's current contents. Raises `FileNotFoundError`."""

    @abstractmethod
    def keys(self, folder: str) -> list[str]:
        """Every key under the folder, at any depth, sorted."""

    @abstractmethod
    def folders(self, folder: str) -> list[str]:
        """The names of the folders directly under this one, sorted."""

    @abstractmethod
    def last_change(self, folder: str) -> datetime | None:
        """When the newest file under the folder was written."""

    @abstractmethod
    def remove(self, key: str) -> None:
        """Remove a file, or a folder and all under it, if it is there."""

    @abstractmethod
    def lock(self, key: str) -> AbstractContextManager[object]:
        """Wait until nobody else holds this lock. A holder that dies lets go."""

    def name_of(self, folder: Path) -> str:
        """A local folder's name, as it stays when the store is moved with it."""
        return str(folder.resolve())

    def read(self, key: str) -> bytes | None:
        try:
            return self.fetch(key).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, key: str, data: bytes, is_durable: bool = False) -> None:
        with self.creating(key, is_durable) as path:
            path.write_bytes(data)

    def write_frame(self, key: str, frame: pl.DataFrame, is_durable: bool = False) -> None:
        # Through memory, so that a full disk is an OSError. Polars would call it a malformed file.
        buffer = io.BytesIO()
        frame.write_parquet(buffer, compression="lz4", statistics=False)
        self.write(key, buffer.getvalue(), is_durable)

    def scan(self, key: str) -> pl.LazyFrame:
        return pl.scan_parquet(self.fetch(key), glob=False, hive_partitioning=False)
