"""What a processor is given to work with."""

from collections.abc import Callable, Hashable, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, RLock
from typing import Any, NamedTuple, TypeVar, cast

import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.dry_run import MADE, DryRunBook
from airflow_rcf.books.opening import open_book
from airflow_rcf.books.reader import BookReader
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.records.parts import NeededFields
from airflow_rcf.runs.receipt import LEDGER
from airflow_rcf.settings.secrets import redact

Result = TypeVar("Result")


class ReplayedStep(NamedTuple):
    """This step, in the run that is being replayed."""

    was_dry: bool
    table: Callable[[str], pl.LazyFrame | None]
    """Gives a table that it saved."""


class StepContext:
    """What a processor may know of its run, and how it tells the user things. Several threads share it."""

    def __init__(self, attempt: Attempt) -> None:
        run, step = attempt.run, attempt.step
        self.name, self.number = step.name, step.number
        self.dates, self.options, self.environment = run.start.dates, run.start.options, run.environment
        self.upstream, self.downstream = step.upstream, step.downstream
        self.ignored_portfolio_codes = run.ignored_portfolio_codes
        self.input = attempt.input
        self.needed_ports: Mapping[str, NeededFields] = step.output_needs
        """Each port that is read or persisted, with the fields that matter from there on."""
        self._attempt = attempt
        self._shared: dict[Hashable, Any] = {}
        self._making, self._telling = RLock(), Lock()

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        """What `make` gives. It is called only for the first batch that asks under this key."""
        with self._making:
            if key not in self._shared:
                self._shared[key] = make()
            result: Result = self._shared[key]
        return result

    @property
    def book(self) -> BookReader:
        """The book, for look-ups only."""
        return self.once(Book, self._open_book)

    @property
    def scratch(self) -> Path:
        """A local folder that lasts as long as the attempt."""
        return self.once(Path, lambda: Path(self._attempt.resources.enter_context(TemporaryDirectory(prefix="rcf-"))))

    @property
    def replayed(self) -> ReplayedStep | None:
        """None unless this run is a replay of one that reached this step."""
        run = self._attempt.run
        receipt = run.replay.folder.read_receipt(self._attempt.step.key) if run.replay else None
        if run.replay is None or receipt is None:
            return None
        return ReplayedStep(run.replay.folder.read_start().options.is_dry, lambda name: run.table(name, [receipt]))

    def note(self, message: str) -> None:
        """Put a warning that is about no one record in the report."""
        self._tell(self._attempt.receipt.notes, message)

    def error(self, message: str) -> None:
        """Go on, and have the run end `Errored` with this message."""
        self._tell(self._attempt.receipt.errors, message)

    def attention(self, message: str) -> None:
        """Go on, and have the run mailed with this message, even if it completes."""
        self._tell(self._attempt.receipt.attention, message)

    def wrote(self, message: str) -> None:
        """Say in the report what was changed outside the run."""
        self._tell(self._attempt.receipt.written, f"(Dry run) {message}" if self.options.is_dry else message)

    def save(self, table: str, rows: pl.DataFrame) -> None:
        """Add rows to a table that the report can read, and later steps through `input.table`."""
        self._attempt.save(table, rows)

    def tally(self, name: str, count: int) -> None:
        """Add to a count that the report can read."""
        tallies = self._attempt.receipt.tallies
        with self._telling:
            tallies[name] = tallies.get(name, 0) + count

    def _tell(self, messages: list[str], message: str) -> None:
        message = redact(message)
        with self._telling:
            if message not in messages:
                messages.append(message)

    def _open_book(self) -> Book:
        book = open_book(self.environment)
        self._attempt.resources.callback(book.close)
        if self.options.is_dry:
            return cast(Book, DryRunBook(book, self.save, self.input.table(MADE)))
        return book


class Interruption(NamedTuple):
    """What an earlier attempt at the same input had done when it stopped."""

    written: list[str]
    ledger: pl.LazyFrame | None


class SinkContext(StepContext):
    """What a sink or an action is given when it is time to write."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        self.ledger = attempt.ledger
        self.history = attempt.run.history
        self.dataflow_id, self.step_key = attempt.run.dataflow_id, attempt.step.key
        self.checkpoint = attempt.run.folder.checkpoint(attempt.step.key, attempt.run.start)

    @property
    def book(self) -> Book:
        return self.once(Book, self._open_book)

    @cached_property
    def interrupted(self) -> Interruption | None:
        last = self._attempt.interrupted
        return Interruption(last.written, self._attempt.run.table(LEDGER, [last])) if last else None
