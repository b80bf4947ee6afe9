"""What a processor is given to work with."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock, RLock
from typing import Any, TypeVar

import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.opening import open_book
from airflow_rcf.books.reader import BookReader
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.records.parts import NeededFields
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import Journal
from airflow_rcf.settings.secrets import redact

Result = TypeVar("Result")


class StepContext:
    """What a processor may know of its run, and how it tells the user things. Several threads share it."""

    def __init__(self, attempt: Attempt) -> None:
        run, step = attempt.run, attempt.step
        self.name, self.number = step.name, step.number
        self.dates, self.options, self.environment = run.start.dates, run.start.options, run.environment
        self.began = run.start.began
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
        return book


class SinkContext(StepContext):
    """What a sink or an action is given when it is time to write."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        run = attempt.run
        self.ledger, self.history, self.folder = attempt.ledger, run.history, attempt.folder
        self.dataflow_id, self.step_key = run.dataflow_id, attempt.step.key
        self.checkpoint = run.folder.checkpoint(attempt.step.key, run.start)
        self.written_before = attempt.interrupted.written if attempt.interrupted else []
        """What an earlier attempt at the same input said that it had written when it stopped."""

    @property
    def book(self) -> Book:
        return self.once(Book, self._open_book)

    @cached_property
    def journal(self) -> Journal:
        return Journal.of(self._attempt.run.store, self.environment)

    def new_entry(self, entity: str) -> Entry:
        """A journal entry that says who is writing, and as yet not what."""
        run, options = self._attempt.run, self.options
        return Entry(
            at=datetime.now(UTC),
            entity=entity,
            run=run.folder.key,
            attempt=run.start.attempt,
            basis=" ".join(self._attempt.receipt.basis.values()),
            kind=options.kind,
            is_forced=options.force,
            user=options.user,
            reason=options.reason,
            connection=self.environment.connection_id,
            dataflow=self.dataflow_id,
            step=self.step_key,
            run_date=self.dates.run_date,
        )

    def changed(self, entity: str, counts: Mapping[str, int], changes: Sequence[str] = (), held: int = 0) -> None:
        """Add to the report's `plan`, and to its list of changes."""
        receipt = self._attempt.receipt
        totals = receipt.plan.setdefault(entity, {}) if counts else {}
        for kind, count in counts.items():
            totals[kind] = totals.get(kind, 0) + count
        receipt.changes += map(redact, changes)
        if held:
            receipt.held[entity] = held
