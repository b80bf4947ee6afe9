"""One attempt at one step: all that a processor is given."""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any, TypeVar, cast
from uuid import uuid4

import msgspec
import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.dry_run import MADE, DryRunBook
from airflow_rcf.books.opening import open_book
from airflow_rcf.expressions.errors import first_of
from airflow_rcf.flows.outcomes import Outcomes
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE
from airflow_rcf.records.flow import Batch, FlowRef, FlowWriter, Loader, loaders, merged_names, pruned
from airflow_rcf.records.ledger import ENTRIES, Ledger
from airflow_rcf.runs.receipt import LEDGER, Receipt, SourceFile
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.secrets import redact, reveal
from airflow_rcf.settings.tokens import Tokens

Result = TypeVar("Result")


class Work:
    """Batches are worked on in several threads. Anything that they share goes through `once`."""

    def __init__(self, run: Run, step: Step, earlier: Receipts) -> None:
        self.run, self.step, self.earlier = run, step, earlier
        self.receipt = Receipt(uuid4().hex[:12], run.basis(step, earlier))
        self.folder = f"{run.folder_of(step)}/{self.receipt.attempt}"
        self.ledger = Ledger(step.number, partial(self.save, LEDGER))
        self.interrupted: Receipt | None = None
        """The last attempt, if it stopped part way through the same input."""
        self._writers: dict[str, FlowWriter] = {}
        self._shared: dict[Hashable, Any] = {}
        self._lock, self._saving = RLock(), RLock()
        self._closing, self._began = ExitStack(), time.monotonic()

    @cached_property
    def processor(self) -> Processor:
        return self.step.resolve_tokens(Tokens(self.run.start.dates, reveal))

    def once(self, key: Hashable, make: Callable[[], Result]) -> Result:
        with self._lock:
            if key not in self._shared:
                self._shared[key] = make()
            result: Result = self._shared[key]
        return result

    @property
    def book(self) -> Book:
        def opened() -> Book:
            self._closing.callback((book := open_book(self.run.environment)).close)
            if not self.run.start.options.is_dry:
                return book
            return cast(Book, DryRunBook(book, self.save, self.run.table(MADE, self.earlier.values())))

        return self.once(Book, opened)

    @property
    def scratch(self) -> Path:
        """A local folder that lasts as long as the attempt."""
        return self.once(Path, lambda: Path(self._closing.enter_context(TemporaryDirectory(prefix="rcf-"))))

    # Reading

    @cached_property
    def inputs(self) -> list[FlowRef]:
        flows = {step.key: receipt.flows for step, receipt in self.earlier.items()}
        return [flows[key].get(port, FlowRef()) for key, port in self.step.inputs]

    @property
    def input_names(self) -> list[str]:
        return merged_names(*(flow.names for flow in self.inputs))

    def loaders(self) -> Iterator[Loader]:
        sort_key = self.processor.sorts_by or self.step.sort_key
        return loaders(self.run.store, self.inputs, self.step.input_needs, sort_key)

    def records(self, frame: pl.DataFrame) -> Records:
        return Records(frame, self.ledger)

    def batches(self) -> Iterator[Records]:
        """The input's records that are of the processor's `recordTypeFilter`. It can be read more than once."""
        return (self.processor.split(self.records(load()))[0] for load in self.loaders())

    @cached_property
    def files(self) -> dict[int, SourceFile]:
        return files_of(self.earlier)

    def places(self) -> pl.Expr:
        """Each record's `file:line`."""
        names = {number: file.name for number, file in self.files.items()}
        file = pl.col(FILE).replace_strict(names, default=None, return_dtype=pl.String)
        return pl.concat_str(file, pl.col(LINE), separator=":", ignore_nulls=True)

    # Writing

    def is_read(self, port: str) -> bool:
        return port in self.step.read_ports

    def emit(self, records: Records, port: str = "default") -> None:
        """Add records to an output. Call it from one thread, in order."""
        self.deliver(port, self.depart(records, port))

    def depart(self, records: Records, port: str) -> Batch:
        """The records as they leave, without the fields that nothing later reads."""
        records.honour_filtered_field()
        if self.step.persists and port == self.processor.ports[0] and not self.processor.is_sink:
            if not self.is_read(port):
                records.fail(first_of(*(records[name].errors for name in records.names)))
            self.ledger.add("loaded", records.frame.filter(records.live))
        # What a source read is always kept whole: that is where a failed record is found again.
        needs = {port: None} if self.receipt.read else self.step.output_needs
        frame = pruned(records.frame, needs[port]) if port in needs else pl.DataFrame()
        return Batch(frame, records.names, int(records.live.sum()))

    def deliver(self, port: str, batch: Batch) -> None:
        if port not in self._writers:
            self.receipt.flows[port] = flow = FlowRef()
            self._writers[port] = writer = FlowWriter(self.run.store, f"{self.folder}/flows/{port}", flow)
            self._closing.callback(writer.abandon)
        self._writers[port].add(batch)

    def save(self, table: str, rows: pl.DataFrame) -> None:
        """Add to a table that later steps and the report can read."""
        if rows.is_empty():
            return
        with self._saving:
            keys = self.receipt.tables.setdefault(table, [])
            self.run.store.write_frame(key := f"{self.folder}/{table}/{len(keys):05}.parquet", rows)
            keys.append(key)

    def entries(self) -> pl.LazyFrame:
        """What this attempt has put in its ledger so far."""
        self.ledger.flush()
        found = self.run.table(LEDGER, [self.receipt])
        return pl.LazyFrame(schema=ENTRIES) if found is None else found

    # Telling the user

    def note(self, message: str) -> None:
        """A warning that is about no one record."""
        self._say(self.receipt.notes, message)

    def error(self, message: str) -> None:
        """Go on, and have the run end `Errored`."""
        self._say(self.receipt.errors, message)

    def wrote(self, message: str) -> None:
        self._say(self.receipt.written, f"(Dry run) {message}" if self.run.start.options.is_dry else message)

    def tally(self, name: str, count: int) -> None:
        with self._saving:
            self.receipt.tallies[name] = self.receipt.tallies.get(name, 0) + count

    def _say(self, said: list[str], message: str) -> None:
        with self._saving:
            if (message := redact(message)) not in said:
                said.append(message)

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Stops if too many records have failed. Otherwise waits until no other run of the dataflow is writing."""
        self.ledger.flush()
        if over := Outcomes(self.run, self.earlier | {self.step: self.receipt}).over_limit():
            raise Stop(f"{over} {self.step.name} wrote nothing, nor did any later sink.")
        with self.run.store.lock(f"{self.run.history}/writing.lock"):
            if not self.run.start.options.is_dry:
                replayed = [self.run.replay.folder] if self.run.replay else []
                lineage = "\n".join([self.run.start.began.isoformat(), self.run.folder, *replayed])
                self.run.store.write(self.run.last_writer_key, lineage.encode())
            yield

    # The attempt's own life

    def begin(self) -> None:
        last = self.run.receipt(self.step)
        self.interrupted = last if last and last.stop and last.basis == self.receipt.basis else None
        self.run.store.remove(self.run.receipt_key(self.step))

    def finish(self) -> None:
        for port in self.step.output_needs:
            self.receipt.flows.setdefault(port, FlowRef())
        for writer in self._writers.values():
            writer.close()
        for flow in (flow for flow in self.receipt.flows.values() if not flow.names and not self.processor.is_source):
            flow.names = merged_names(self.input_names, self.processor.writes(), self.processor.may_write())

    def sign(self, stop: str | None = None) -> None:
        self.ledger.flush()
        self.receipt.stop, self.receipt.seconds = stop, round(time.monotonic() - self._began, 3)
        self.run.store.write(self.run.receipt_key(self.step), msgspec.json.format(msgspec.json.encode(self.receipt)))

    def close(self) -> None:
        self._closing.close()
