"""One attempt at one step, from its start to its receipt. Only the executor drives it; a processor never sees it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from threading import RLock
from uuid import uuid4

import polars as pl

from airflow_rcf.expressions.errors import first_of
from airflow_rcf.flows.input import StepInput
from airflow_rcf.flows.outcomes import Outcomes
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.run import Receipts, Run
from airflow_rcf.flows.step import Step
from airflow_rcf.records.batch import Records
from airflow_rcf.records.flow import Batch, FlowRef, FlowWriter, merged_names, pruned
from airflow_rcf.records.ledger import ENTRIES, Ledger
from airflow_rcf.runs.history import LastWrite
from airflow_rcf.runs.receipt import LEDGER, Receipt
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.secrets import reveal
from airflow_rcf.settings.tokens import Tokens


class Attempt:
    def __init__(self, run: Run, step: Step, earlier: Receipts) -> None:
        self.run, self.step, self.earlier = run, step, earlier
        self.receipt = Receipt(uuid4().hex[:12], run.basis(step, earlier))
        self.folder = run.folder.attempt(step.key, self.receipt.attempt)
        self.ledger = Ledger(step.number, partial(self.save, LEDGER), step.defers_failures)
        self.interrupted: Receipt | None = None
        """The last attempt's receipt, if it stopped part way through the same input."""
        self.resources = ExitStack()
        """What is to be closed when the attempt ends."""
        self._writers: dict[str, FlowWriter] = {}
        self._saving, self._began = RLock(), time.monotonic()

    @cached_property
    def processor(self) -> Processor:
        return self.step.resolve_tokens(Tokens(self.run.start.dates, reveal))

    @cached_property
    def input(self) -> StepInput:
        return StepInput(self.run, self.step, self.processor, self.earlier, self.ledger)

    # Its life cycle

    def begin(self) -> None:
        """Withdraw the last attempt's receipt, so that nothing builds on it if this one is killed."""
        last = self.run.folder.read_receipt(self.step.key)
        if last and last.stop and last.basis == self.receipt.basis:
            self.interrupted = last
        self.run.folder.receipt(self.step.key).remove()

    def finish(self) -> None:
        """Complete the output flows. An empty one still names its fields, for the steps that read it."""
        for port in self.step.output_needs:
            self.receipt.flows.setdefault(port, FlowRef())
        for writer in self._writers.values():
            writer.close()
        for flow in self.receipt.flows.values():
            if not flow.names and not self.step.is_source:
                use = self.processor.field_use()
                flow.names = merged_names(self.input.names, use.writes, use.may_write)

    def write_receipt(self, stop: str | None = None) -> None:
        """Store the receipt, which ends the attempt. `stop` says why the step did not finish."""
        self.ledger.flush()
        self.receipt.stop = stop
        self.receipt.seconds = round(time.monotonic() - self._began, 3)
        self.run.folder.receipt(self.step.key).write_json(self.receipt)

    def close(self) -> None:
        self.resources.close()

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Stop if too many records have failed. Otherwise wait until no other run of the dataflow is writing."""
        run = self.run
        self.ledger.flush()
        if over := Outcomes(run, self.earlier | {self.step: self.receipt}).over_limit():
            raise Stop(f"{over} {self.step.name} wrote nothing, nor did any later sink.")
        with run.history.lock():
            options = run.start.options
            about = run.replay.folder.key if run.replay else options.approve or options.undo
            runs = [run.folder.key, about] if about else [run.folder.key]
            run.history.record_write(run.start.dates.run_date, LastWrite(run.start.began, runs))
            yield

    # What it stores

    def emit(self, records: Records, port: str = "default") -> None:
        """Add records to a port's flow. Call it from one thread, in order."""
        self.add_batch(port, self.to_batch(records, port))

    def to_batch(self, records: Records, port: str) -> Batch:
        """The records as they leave, without the fields that nothing later reads. Any thread may call it."""
        records.honour_filtered_field()
        records.carry_deferred()
        if self.step.persists and port == self.processor.ports[0] and not self.step.is_sink:
            if port not in self.step.read_ports:
                records.fail(first_of(*(records[name].errors for name in records.names)))
            self.ledger.add("loaded", records.frame.filter(records.live))
        # What a source read is always kept whole: that is where a failed record is found again.
        needs = {port: None} if self.receipt.read else self.step.output_needs
        frame = pruned(records.frame, needs[port]) if port in needs else pl.DataFrame()
        return Batch(frame, records.names, int(records.live.sum()))

    def add_batch(self, port: str, batch: Batch) -> None:
        if port not in self._writers:
            self.receipt.flows[port] = FlowRef()
            self._writers[port] = FlowWriter(self.folder.flow(port), self.receipt.flows[port])
            self.resources.callback(self._writers[port].abandon)
        self._writers[port].add(batch)

    def save(self, table: str, rows: pl.DataFrame) -> None:
        """Add rows to one of the receipt's tables."""
        if rows.is_empty():
            return
        with self._saving:
            keys = self.receipt.tables.setdefault(table, [])
            part = self.folder.table_part(table, len(keys))
            part.write_frame(rows)
            keys.append(part.key)

    def entries(self) -> pl.LazyFrame:
        """What this attempt has put in its ledger so far."""
        self.ledger.flush()
        found = self.run.table(LEDGER, [self.receipt])
        return pl.LazyFrame(schema=ENTRIES) if found is None else found
