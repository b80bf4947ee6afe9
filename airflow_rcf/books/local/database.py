"""The book's DuckDB file. It takes one process at a time, so tasks that run side by side queue for it."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb
import polars as pl
from filelock import FileLock

from airflow_rcf.connectors.local import replacing
from airflow_rcf.settings.errors import Stop, Transient

FORMAT_VERSION = 2
FILE_NAME = "book.duckdb"
_CONFIG: dict[str, Any] = {
    "preserve_insertion_order": False,
    "autoinstall_known_extensions": False,
    # Polars keeps text as views, so it need not convert these.
    "arrow_output_version": "1.4",
    "produce_arrow_string_view": True,
}


class _Stream:
    """Hands a frame to DuckDB directly, which spares importing pyarrow. DuckDB keeps this until it commits."""

    def __init__(self, frames: dict[str, pl.DataFrame], name: str) -> None:
        self._frames, self._name = frames, name

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._frames[self._name].__arrow_c_stream__(requested_schema)


class Session:
    """One transaction."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, before_writing: Callable[[], None]) -> None:
        self._connection, self._before_writing = connection, before_writing
        self._frames: dict[str, pl.DataFrame] = {}

    def run(self, /, sql: str, *parameters: object, **frames: pl.DataFrame) -> pl.DataFrame:
        """The result of `sql`, in which each keyword names a frame."""
        for name, frame in frames.items():
            self._frames[name] = frame.with_columns(pl.selectors.datetime(time_zone="*").dt.replace_time_zone(None))
            self._connection.register(name, _Stream(self._frames, name))
        if not sql.lstrip().startswith(("SELECT", "WITH")):
            self._before_writing()
            self._connection.execute(sql, parameters)
            return pl.DataFrame()
        result = pl.DataFrame(self._connection.sql(sql, params=parameters or None))
        return result.with_columns(pl.selectors.datetime().dt.replace_time_zone("UTC"))

    def shaped(self, table: str, rows: pl.DataFrame, **built: pl.Expr) -> pl.DataFrame:
        """Those of these columns that the table has."""
        columns = self.run(f"SELECT * FROM {table} LIMIT 0").columns
        return rows.with_columns(**built).select(pl.selectors.by_name(columns, require_all=False))

    def replace(self, table: str, rows: pl.DataFrame, *key: str) -> None:
        """Put these rows in place of those with the same key."""
        self.delete(table, rows, *key)
        self.insert(table, rows)

    def insert(self, table: str, rows: pl.DataFrame) -> None:
        self.run(f"INSERT INTO {table} BY NAME FROM incoming", incoming=rows)

    def delete(self, table: str, rows: pl.DataFrame, *key: str) -> None:
        same = " AND ".join(f'{table}."{name}" IS NOT DISTINCT FROM doomed."{name}"' for name in key)
        self.run(f"DELETE FROM {table} USING doomed WHERE {same}", doomed=rows.select(key))


@contextmanager
def session(folder: Path, memory: str = "256MB") -> Iterator[Session]:
    """Everything done inside is kept, or nothing is."""
    folder.mkdir(parents=True, exist_ok=True)
    path, spare = folder / FILE_NAME, folder / f"{FILE_NAME}.spare"

    def keep_spare() -> None:
        """DuckDB rewrites some blocks in place, so a kill or a full disk can leave a file that it cannot open."""
        if not spare.exists():
            with replacing(spare) as partial:
                shutil.copyfile(path, partial)

    try:
        with FileLock(folder / "book.lock"):
            if spare.exists():
                (folder / f"{FILE_NAME}.wal").unlink(missing_ok=True)
                spare.replace(path)
            if not path.exists():
                _create(path)
            with duckdb.connect(path, config={**_CONFIG, "memory_limit": memory}) as connection:
                opened = Session(connection, keep_spare)
                version = opened.run("SELECT version FROM book_format").item()
                if version > FORMAT_VERSION:
                    raise Stop(f"{path} has format {version}, from a later airflow-rcf. Upgrade to open it.")
                connection.begin()
                for later in range(version + 1, FORMAT_VERSION + 1):
                    opened.run(_script(f"upgrade-to-{later}.sql"))
                    opened.run("UPDATE book_format SET version = ?", later)
                yield opened
                connection.commit()
                connection.execute("CHECKPOINT")  # on closing, its failure would go unsaid
            spare.unlink(missing_ok=True)
    except (
        duckdb.IOException,
        duckdb.FatalException,
        duckdb.OutOfMemoryException,
        duckdb.TransactionException,
    ) as error:
        raise Transient(f"The local book {path} could not be used: {error}") from error


def _create(path: Path) -> None:
    with replacing(path) as partial, duckdb.connect(partial, config=_CONFIG) as connection:
        connection.execute(_script("schema.sql"))
        connection.execute("INSERT INTO book_format VALUES (?)", [FORMAT_VERSION])


def _script(name: str) -> str:
    return files(__package__).joinpath(name).read_text()
