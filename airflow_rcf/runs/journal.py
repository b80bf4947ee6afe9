"""Every change that runs have made to one book. No other module spells a key under `journal/`."""

import hashlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from urllib.parse import urlsplit
from uuid import uuid4

import msgspec
import polars as pl

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.lusid_access import Access
from airflow_rcf.runs.entry import UNWRITTEN, Done, Entry
from airflow_rcf.settings.names import slug
from airflow_rcf.store.base import Damaged, Store
from airflow_rcf.store.path import StorePath

ENTRY, TABLE = "rcf:entry", "rcf:table"
"""Columns that say where a row was read from: its entry's number, and its table's name."""
_JOURNALS = "journal"
_BYTES_A_PAGE = 500_000
"""A store cannot append to a file, so the last page is written again for each line."""
_FILES_AT_ONCE = 32
"""Polars takes a thread for each, and has only so many."""
_READ_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
_decode = msgspec.json.Decoder(Entry | Done).decode


class Journal:
    """Lines are only ever added. Whoever adds one must hold the lock, and must have read the entries under it."""

    def __init__(self, store: Store, book: str) -> None:
        self._store, self._path = store, StorePath(store, f"{_JOURNALS}/{book}")
        self._entries: list[Entry] = []
        self._page_count, self._last_page = 0, b""

    @classmethod
    def of(cls, store: Store, environment: Environment) -> "Journal":
        """It is named after the book itself, since several connections may lead there."""
        if environment.local_folder is None:
            return cls(store, slug(urlsplit(Access.of(environment.connection_id).host).netloc.lower()))
        place = store.name_of(environment.local_folder)
        return cls(store, f"local-{hashlib.sha256(place.encode()).hexdigest()[:8]}")

    @classmethod
    def all(cls, store: Store) -> list["Journal"]:
        return [cls(store, book) for book in store.folders(_JOURNALS)]

    def lock(self) -> AbstractContextManager[object]:
        """Wait until no other run is planning or writing to the book."""
        return self._store.lock((self._path / "writing.lock").key)

    def read_entries(self) -> list[Entry]:
        """Every entry, oldest first. The list stays up to date with what is appended through this object."""
        self._entries, self._page_count, self._last_page = [], 0, b""
        for page in (self._path / "entries").files().values():
            self._page_count, self._last_page = self._page_count + 1, page.read() or b""
            for line_number, line in enumerate(self._last_page.splitlines() or [b""], 1):
                try:
                    self._take(_decode(line))
                except (msgspec.DecodeError, ValueError) as error:
                    raise Damaged(page.key, f"line {line_number}: {error}") from None
        return self._entries

    def append(self, line: Entry | Done) -> None:
        if isinstance(line, Entry):
            line.number = len(self._entries) + 1
        if not 0 < len(self._last_page) < _BYTES_A_PAGE:
            self._page_count, self._last_page = self._page_count + 1, b""
        text = self._last_page + msgspec.json.encode(line) + b"\n"
        with (self._path / f"entries/{self._page_count:06}.jsonl").creating(is_durable=True) as page:
            page.write_bytes(text)
        self._last_page = text
        self._take(line)

    def _take(self, line: Entry | Done) -> None:
        if isinstance(line, Entry) and line.number == len(self._entries) + 1:
            self._entries.append(line)
        elif isinstance(line, Done) and 0 < line.number <= len(self._entries):
            entry = self._entries[line.number - 1]
            entry.counts, entry.tables, entry.is_done = line.counts, entry.tables | line.tables, True
        else:
            raise ValueError("an entry before it is missing")

    def new_folder(self) -> StorePath:
        """A place for an entry's tables."""
        return self._path / "tables" / uuid4().hex

    def read(
        self,
        entries: Iterable[Entry],
        tables: Sequence[str],
        columns: Sequence[str] | None = None,
        where: pl.Expr | None = None,
        first: int | None = None,
    ) -> pl.DataFrame | None:
        """The rows of some tables, in the entries' order, with `ENTRY` and `TABLE`. None if there are no rows.

        A column that a table lacks is null there. `first` is the most that are read of each file.
        """
        parts = [(entry, table, key) for entry in entries for table in tables for key in entry.tables.get(table, ())]
        keys = [key for _, _, key in parts]
        with ThreadPoolExecutor(8) as pool:  # each may be a download
            files = list(pool.map(self._scan, keys))
        try:
            scans = []
            for (entry, table, _), rows in zip(parts, files, strict=True):
                rows = self._written(rows if where is None else rows.filter(where), entry)
                rows = rows.select(pl.selectors.by_name(columns, require_all=False)) if columns else rows
                origin = {ENTRY: pl.lit(entry.number, pl.UInt32), TABLE: pl.lit(table)}
                scans.append((rows.head(first) if first else rows).with_columns(**origin))
            batches = (scans[at : at + _FILES_AT_ONCE] for at in range(0, len(scans), _FILES_AT_ONCE))
            found = [rows for batch in batches for rows in pl.collect_all(batch) if rows.height]
        except _READ_FAULTS:
            self._find_damage([*keys, *(key for entry, _, _ in parts for key in entry.tables.get(UNWRITTEN, ()))])
            raise
        return pl.concat(found, how="diagonal_relaxed") if found else None

    def _written(self, rows: pl.LazyFrame, entry: Entry) -> pl.LazyFrame:
        for unwritten in map(self._scan, entry.tables.get(UNWRITTEN, ())):
            key = unwritten.collect_schema().names()
            rows = rows.join(unwritten, on=key, how="anti", nulls_equal=True, maintain_order="left")
        return rows

    def _scan(self, key: str) -> pl.LazyFrame:
        try:
            return self._store.scan(key)
        except FileNotFoundError:
            raise Damaged(key, "it is missing") from None

    def _find_damage(self, keys: Iterable[str]) -> None:
        """Polars does not say which of its files it could not read."""
        for key in keys:
            try:
                self._scan(key).collect()
            except _READ_FAULTS as error:
                raise Damaged(key, error) from None


def standing(entries: Sequence[Entry]) -> list[Entry]:
    """The entries that have not been wholly undone. Undoing an undo makes what it undid stand again."""
    undone: set[int] = set()
    for entry in reversed(entries):
        if entry.number not in undone and entry.is_done and UNWRITTEN not in entry.tables:
            undone.update(entry.undoes)
    return [entry for entry in entries if entry.number not in undone]
