"""Processors that make new records, and the context that numbers them."""

import hashlib
import shutil
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from airflow_rcf.connectors.contract import ReadRequest
from airflow_rcf.expressions.fields import DECIMAL_STYLE, PARSED_NUMBER, Fields, column, field_names, find_field
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.formats.contract import FAULT, LINE, CutOff
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE, HIDDEN_COLUMNS, HIDDEN_DEFAULTS, ID, IS_REJECTED, LABEL, STATE, State
from airflow_rcf.records.flow import merged_names
from airflow_rcf.records.ids import FILE_NUMBERS, RECORD_IDS
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.secrets import redact


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """How a source's values are to be understood."""

    null_values: Sequence[str] = ()
    decimal_style: DecimalStyle | None = None
    """Set where the definition states the decimal separator."""
    label_field: str | None = None
    has_columns: bool = True
    """Whether a field that its records lack is a fault, as it is in a table."""


class StoredCopy(NamedTuple):
    path: Path
    size: int
    sha256: str
    key: str


class SourceContext(StepContext):
    """What a source is given. It numbers and stores the records that the source adds."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        self.fields = attempt.step.source_fields
        self.files = attempt.receipt.files
        """Those that have been added so far."""
        self.is_full = False
        """Whether the run's row limit has cut the reading short."""

    def request(self, path: str) -> ReadRequest:
        """What to ask a connector for."""
        kept = self._attempt.run.folder.consumed_input(self._attempt.step.key)

        def keep(name: str, file: Path) -> None:
            with (kept / name).creating(is_durable=True) as copy:
                shutil.copyfile(file, copy)

        return ReadRequest(
            path,
            self.environment,
            self.dates,
            self.note,
            input_records=self._input_records() if self._attempt.step.inputs else None,
            keep=keep,
            kept=lambda: ((name, file.fetch()) for name, file in kept.files().items()),
            # With a row limit, a queue's messages would be acknowledged and never read.
            is_dry=self.options.is_dry or self.options.row_limit is not None,
            book=lambda: self.book,
        )

    def store_copy(self, save: Callable[[Path], None]) -> StoredCopy:
        """Keep the next file with the run, as it came. `save` writes its bytes to a local path."""
        stored = self._attempt.folder.source_file(len(self.files))
        with stored.creating() as copy:
            save(copy)
            size = copy.stat().st_size
            with copy.open("rb") as file:
                checksum = hashlib.file_digest(file, "sha256").hexdigest()
        return StoredCopy(stored.fetch(), size, checksum, stored.key)

    def add(
        self,
        file: SourceFile,
        batches: Iterable[pl.DataFrame],
        conventions: Conventions,
        watch: Callable[[Records], None] = lambda records: None,
    ) -> None:
        """Make records of one file, reply or result set, in batches as a `Parser` gives them. `watch` sees each."""
        receipt, limit = self._attempt.receipt, self.options.row_limit
        file.name = redact(file.name)
        receipt.files.append(file)
        receipt.has_columns = conventions.has_columns
        try:
            for frame in batches:
                room = frame.height if limit is None else limit - receipt.read
                watch(self._add_batch(file, frame.head(room), conventions))
                if frame.height > room:
                    self.is_full = True
                    self.note(f"Reading stopped at the row limit of {limit}.")
                    self._add_placeholder(f"the row limit of {limit} left the rest unread")
                    return
        except CutOff as error:
            self.error(str(error))
            self._add_placeholder("the file is cut off")

    def _input_records(self) -> Iterator[Fields]:
        """The live records of the source's own input. If some were rejected, what is read for the rest is not whole."""
        is_whole = True
        for records in self.input.batches():
            if is_whole and records.frame.select(IS_REJECTED.any()).item():
                is_whole = False
                self._add_placeholder("some of the records that drive it could not be loaded")
            yield records.where(records.live)

    def _add_placeholder(self, why: str) -> None:
        """Add one unreadable record to stand for those that were never read, which may be anybody's."""
        nothing = pl.DataFrame({LINE: [None]}, schema={LINE: pl.UInt32})
        frame = self._numbered(nothing, RECORD_IDS.per_step - 1, Conventions()).with_columns(
            pl.lit(State.UNREADABLE, pl.UInt8).alias(STATE), pl.lit(why).alias(LABEL)
        )
        self._attempt.emit(Records(frame, self._attempt.ledger))

    def _add_batch(self, file: SourceFile, frame: pl.DataFrame, conventions: Conventions) -> Records:
        attempt, names = self._attempt, field_names(frame.columns)
        file.names = names if file.names in ([], names) else merged_names(file.names, names)
        if conventions.null_values:
            frame = _with_nulls(frame, conventions.null_values)
        if LINE not in frame:
            frame = frame.with_row_index(LINE, file.records + 1)
        numbered = self._numbered(frame, attempt.receipt.read, conventions)
        records = Records(numbered.drop(FAULT, strict=False), attempt.ledger)
        attempt.receipt.read += frame.height
        file.records += frame.height
        if FAULT in frame:
            records.fail(frame[FAULT], State.UNREADABLE)
        if attempt.processor.record_type:
            records.tag(attempt.processor.record_type)
        attempt.emit(records)
        return records

    def _numbered(self, frame: pl.DataFrame, position: int, conventions: Conventions) -> pl.DataFrame:
        """The frame with the hidden columns of records, of which the first has this position in the source."""
        step = self._attempt.step.number
        first = RECORD_IDS.make(step, position)
        own = {
            ID: pl.int_range(first, first + frame.height, dtype=pl.UInt64),
            FILE: pl.lit(FILE_NUMBERS.make(step, max(len(self.files) - 1, 0)), pl.UInt32),
            LINE: pl.col(LINE).cast(pl.UInt32),
        }
        label = find_field(conventions.label_field, frame.columns) if conventions.label_field else None
        if label:
            own[LABEL] = column(label).cast(pl.String)
        if conventions.decimal_style is not None:
            own[DECIMAL_STYLE] = pl.lit(int(conventions.decimal_style), pl.UInt8)
        elif DECIMAL_STYLE in frame:
            own[DECIMAL_STYLE] = pl.col(DECIMAL_STYLE).cast(pl.UInt8)
        hidden = HIDDEN_DEFAULTS | own
        return frame.select(~pl.selectors.by_name(*HIDDEN_COLUMNS, require_all=False), **hidden)


def _with_nulls(frame: pl.DataFrame, null_values: Sequence[str]) -> pl.DataFrame:
    """The frame with null wherever a field's text is one of these."""
    return frame.with_columns(
        pl.when(~column(name).str.strip_chars().is_in(null_values)).then(column(kept)).alias(kept)
        for name in field_names(frame.columns)
        for kept in (name, PARSED_NUMBER + name)
        if kept in frame and frame.schema[name] == pl.String
    )


class Source(Processor):
    """A processor that makes new records. An input flow only supplies it with parameters."""

    role = "source"
    takes = "optional"

    @abstractmethod
    def read(self, ctx: SourceContext) -> None:
        """Give each file, reply or result set to `ctx.add`, oldest first."""

    @abstractmethod
    def reads_by_date(self) -> bool:
        """Whether what it reads depends on the run's dates."""

    def tell_downstream(self, upstream: Upstream, port: Port) -> Upstream:
        """Its records are new, so nothing that was known of its input holds for them."""
        return Upstream()
