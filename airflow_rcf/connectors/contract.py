"""What a source of records must do."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import ClassVar, Protocol

import polars as pl

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.registry import Registry


@dataclass(frozen=True)
class Payload:
    """One file, reply or result set: bytes for a parser to read, or rows that need no parsing."""

    name: str
    modified: datetime | None = None
    save: Callable[[Path], None] | None = None
    """Copies the bytes to a local file."""
    rows: Iterable[pl.DataFrame] = ()
    """Batches as a `Parser` gives them."""
    part_of: str | None = None
    """Payloads that share this, as the pages of one reply do, count as one file: none is a resend of another."""


def _keep_nowhere(name: str, file: Path) -> None:
    raise Stop(f"There is nowhere to keep {name}, so it was left at its source.")


class BookTables(Protocol):
    """As much of a `BookReader` as a source needs. Books are built on connectors, so it cannot be named here."""

    def portfolios(self, scope: str | None, property_keys: Sequence[str]) -> pl.DataFrame: ...
    def instruments(self, scope: str, property_keys: Sequence[str]) -> pl.DataFrame: ...
    def holdings(self, instants: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame: ...
    def transactions(self, sought: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame: ...


@dataclass(frozen=True)
class ReadRequest:
    """What a source is asked for."""

    path: str
    environment: Environment
    dates: Dates
    note: Callable[[str], None]
    """Tells the user, in the run's report."""
    input_records: Iterable[Fields] | None = None
    """The records of the Ingest's input flow, if it has one."""
    keep: Callable[[str, Path], None] = _keep_nowhere
    """Stores a copy of the file durably under a name, for this run and step. It outlives the attempt."""
    kept: Callable[[], Iterator[tuple[str, Path]]] = lambda: iter(())
    """What has been kept, in order of name."""
    is_dry: bool = False
    """A dry run acknowledges and deletes nothing."""
    book: Callable[[], BookTables] | None = None
    """Gives the run's book, which the caller closes."""


class Connector(Settings):
    has_columns: ClassVar[bool] = True
    """Whether its `rows` state their fields, so that a missing one is a fault rather than an empty value."""
    selected_by: ClassVar[tuple[str, ...]] = ()
    """The settings that, with the path, choose what is read."""

    @abstractmethod
    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        """Oldest first. Each is used up before the next is asked for."""

    def reads_by_date(self, path: str) -> bool:
        """Whether these settings make what is read at `path` depend on the run's dates."""
        return self.is_dated(*self.selected_by)

    def probe(self, environment: Environment) -> None:
        """Try the connection cheaply, and raise what a run would."""

    def describe(self) -> str:
        """What messages call this system."""
        return self.title()

    def path_fault(self, path: str | None) -> str | None:
        """What is wrong with this as the path, URL, queue or collection to use."""
        return None if path else '"path" is needed.'

    def check_path(self, owner: Settings, path: str | None, validation: Validation) -> None:
        if fault := self.path_fault(path):
            validation.error(owner.place("path"), fault)


class Remote(Connector):
    """A system that is reached through an Airflow connection."""

    connection_id: str | None = setting("The Airflow connection.", None)

    def describe(self) -> str:
        return f'{self.title()} connection "{self.connection_id}"' if self.connection_id else self.title()


CONNECTORS: Registry[Connector] = Registry("source or destination", "airflow_rcf.connectors", Connector)
