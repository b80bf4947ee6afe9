"""A place in a store, used much as a `Path` is."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import polars as pl

from airflow_rcf.store.base import Damaged, Store

Document = TypeVar("Document")


@dataclass(frozen=True)
class StorePath:
    store: Store
    key: str

    def __truediv__(self, name: str) -> "StorePath":
        return StorePath(self.store, f"{self.key}/{name}")

    def files(self) -> dict[str, "StorePath"]:
        """Every file under this folder, by its path from here, sorted."""
        return {key.removeprefix(f"{self.key}/"): StorePath(self.store, key) for key in self.store.keys(self.key)}

    def read(self) -> bytes | None:
        return self.store.read(self.key)

    def read_text(self) -> str:
        """The file's text, which is empty if there is no file."""
        return (self.read() or b"").decode()

    def read_json(self, type: type[Document]) -> Document | None:
        data = self.read()
        try:
            return None if data is None else msgspec.json.decode(data, type=type)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Damaged(self.key, error) from None

    def scan(self) -> pl.LazyFrame:
        return self.store.scan(self.key)

    def scan_checked(self) -> pl.LazyFrame:
        """Like `scan`, but a file that is not Parquet raises `Damaged` now, and not Polars' own error later."""
        rows = self.scan()
        try:
            rows.collect_schema()
        except pl.exceptions.PolarsError as error:
            raise Damaged(self.key, error) from None
        return rows

    def fetch(self) -> Path:
        return self.store.fetch(self.key)

    def write_text(self, text: str) -> None:
        self.store.write(self.key, text.encode())

    def write_json(self, document: object) -> None:
        self.store.write(self.key, msgspec.json.format(msgspec.json.encode(document)))

    def write_frame(self, frame: pl.DataFrame, is_durable: bool = False) -> None:
        self.store.write_frame(self.key, frame, is_durable)

    def creating(self, is_durable: bool = False) -> AbstractContextManager[Path]:
        return self.store.creating(self.key, is_durable)

    def remove(self) -> None:
        self.store.remove(self.key)
