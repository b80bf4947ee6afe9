"""The records that reach a step, and where they came from."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cached_property

import polars as pl

from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE
from airflow_rcf.records.flow import FlowRef, Loader, loaders, merged_names
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.records.ledger import Ledger
from airflow_rcf.runs.receipt import SourceFile

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class StepInput:
    def __init__(self, run: Run, step: Step, processor: Processor, earlier: Receipts, ledger: Ledger) -> None:
        self._run, self._step, self._processor = run, step, processor
        self._earlier, self._ledger = earlier, ledger

    @cached_property
    def _flows(self) -> list[FlowRef]:
        flows = {step.key: receipt.flows for step, receipt in self._earlier.items()}
        return [flows[key].get(port, FlowRef()) for key, port in self._step.inputs]

    @property
    def names(self) -> list[str]:
        """The records' fields, including those that were not stored because nothing reads them."""
        return merged_names(*(flow.names for flow in self._flows))

    @cached_property
    def needs_left_out(self) -> bool:
        """Whether this step, or a later one, needs to see the records that are not meant for it."""
        return self._step.downstream.needs_left_out or self._processor.tell_upstream().needs_left_out

    def loaders(self) -> Iterator[Loader]:
        """A function to read each batch, whatever its record types."""
        sort_key = self._processor.field_use().sorts_by or self._step.sort_key
        return loaders(self._run.store, self._flows, self._step.input_needs, sort_key)

    def split(self, frame: pl.DataFrame) -> tuple[Records, Records | None]:
        """A batch's records to work on, tagged, and any to pass through. One whose type is unknown is in both."""
        processor, records, others = self._processor, Records(frame, self._ledger), None
        if processor.record_type_filter:
            matches, is_unknown = records.has_type(processor.record_type_filter), records.may_have_any_type
            if processor.pass_through_unmatched:
                others = records.where(~matches | is_unknown)
            is_needed = self._processor.tell_upstream().needs_left_out if others is not None else self.needs_left_out
            if is_needed:
                records.set_aside(~matches & ~is_unknown)
            else:
                records = records.where(matches | is_unknown)
        if processor.record_type:
            records.tag(processor.record_type)
        return records, others

    def batches(self) -> Iterator[Records]:
        """The records to work on, as `split` gives them. They can be read more than once."""
        return (self.split(load())[0] for load in self.loaders())

    def table(self, name: str, feeders_only: bool = False) -> pl.LazyFrame | None:
        """What earlier steps saved under this name: all that it waited for, or only those whose records reach it."""
        receipts = (one for step, one in self._earlier.items() if not feeders_only or step.key in self._step.feeders)
        return self._run.table(name, receipts)

    @cached_property
    def files(self) -> dict[int, SourceFile]:
        """The files that earlier steps read, by the number in a record's `FILE`."""
        return files_of(self._earlier)

    def places(self) -> pl.Expr:
        """Each record's `file:line`."""
        names = {number: file.name for number, file in self.files.items()}
        file = pl.col(FILE).replace_strict(names, default=None, return_dtype=pl.String)
        return pl.concat_str(file, pl.col(LINE), separator=":", ignore_nulls=True)

    def file_rank(self) -> pl.Expr:
        """A number for each record's file that is greater for a newer one: by modification time, then by name."""
        ranks: dict[object, int] = {}
        by_file = {}
        for number, file in sorted(self.files.items(), key=lambda item: _age(*item)):
            whole = (FILE_NUMBERS.step_of(number), file.part_of) if file.part_of else number
            by_file[number] = ranks.setdefault(whole, len(ranks))
        return pl.col(FILE).replace_strict(by_file, default=0, return_dtype=pl.UInt32)


def _age(number: int, file: SourceFile) -> tuple[datetime, str, int]:
    return (file.modified, file.name, number) if file.modified else (_LONG_AGO, "", number)
