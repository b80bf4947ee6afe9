"""What the journal says of one write by one step."""

from datetime import date, datetime

from msgspec import Struct

from airflow_rcf.books.model import Property
from airflow_rcf.runs.start import RunKind

UNWRITTEN = "unwritten"
"""A table of the keys that the book did not take. They are left out whenever the entry's other tables are read."""


class LoadedFile(Struct, kw_only=True, omit_defaults=True):
    """A file, reply or result set whose records reached the step."""

    number: int
    """As in its records' `FILE`."""
    source: str
    """The name of the step that read it."""
    name: str
    modified: datetime | None = None
    sha256: str | None = None
    rank: int = 0
    """Greater for a newer file. The pages of one reply share it."""
    is_stamped: bool = False
    """Whether some of its records took the run date for want of their own."""
    has_holds: bool = False

    def is_copy_of(self, other: "LoadedFile") -> bool:
        return self.sha256 is not None and self.sha256 == other.sha256

    def is_same_as(self, other: "LoadedFile") -> bool:
        """Whether it is that very file, untouched. A reply has no time, so it is never known again."""
        has_time = self.modified is not None
        return has_time and self.is_copy_of(other) and (self.name, self.modified) == (other.name, other.modified)


class Entry(Struct, kw_only=True, omit_defaults=True, tag="intent"):
    """What a step was about to write. It is recorded before the book is touched."""

    number: int = 0
    """Its place in the journal, from 1."""
    at: datetime
    entity: str
    run: str
    """The run's folder."""
    attempt: str
    """The run's start. Clearing the whole run makes another."""
    basis: str
    """It is the same for a step's retries, and changes when the steps before it run again."""
    kind: RunKind
    is_forced: bool = False
    user: str | None = None
    reason: str | None = None
    connection: str

    # Where the changes came from. An approval keeps these from the entry that it approves.
    dataflow: str
    step: str
    run_date: date
    files: list[LoadedFile] = []
    properties: list[Property] = []
    instrument_scopes: list[str] = []

    counts: dict[str, int] = {}
    tables: dict[str, list[str]] = {}
    """The keys of each table's Parquet files."""
    approves: int | None = None
    undoes: list[int] = []

    # These let a reader pass over the entry without opening its tables.
    days: list[date] = []
    """The trade dates or effective dates of its rows."""
    portfolios: list[str] | None = None
    """Those whose holdings it states. None if they are too many to list."""
    has_legs: bool = False
    has_sets: bool = False
    """Whether it sends holdings for some instant."""

    is_done: bool = False
    """Set on reading, from its `Done`."""

    def file(self, number: int | None) -> LoadedFile | None:
        return next((file for file in self.files if file.number == number), None)

    def is_retry_of(self, other: "Entry") -> bool:
        return (self.run, self.step, self.basis) == (other.run, other.step, other.basis)


class Done(Struct, kw_only=True, tag="done"):
    """What came of an entry. If its step died, the next one to take the lock finds that out from the book."""

    number: int
    counts: dict[str, int]
    tables: dict[str, list[str]] = {}
    """These are added to the entry's own, or replace them."""
