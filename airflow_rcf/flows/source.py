"""Turns what a source reads into numbered records."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from airflow_rcf.expressions.fields import DECIMAL_STYLE, PARSED_NUMBER, Fields, column, field_names, find_field
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.flows.context import Work
from airflow_rcf.formats.contract import FAULT, LINE, CutOff
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import (
    ACCOUNTING,
    FILE,
    FILES_PER_STEP,
    ID,
    IDS_PER_STEP,
    IS_REJECTED,
    LABEL,
    STATE,
    USUAL,
    State,
)
from airflow_rcf.records.flow import merged_names
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.secrets import redact


@dataclass
class Intake:
    work: Work
    null_values: Sequence[str] = ()
    decimal_style: DecimalStyle | None = None
    """Set where the definition states the decimal separator."""
    label_field: str | None = None
    is_full: bool = False
    """Whether the run's row limit has cut the reading short."""

    def read(
        self, file: SourceFile, batches: Iterable[pl.DataFrame], watch: Callable[[Records], None] = lambda records: None
    ) -> None:
        """Take in one file, reply or result set, in batches as a `Parser` gives them."""
        file.name = redact(file.name)
        self.work.receipt.files.append(file)
        limit = self.work.run.start.options.row_limit
        try:
            for frame in batches:
                room = frame.height if limit is None else limit - self.work.receipt.read
                watch(self._add(file, frame.head(room)))
                if frame.height > room:
                    self.is_full = True
                    self.work.note(f"Reading stopped at the row limit of {limit}.")
                    self.miss(f"the row limit of {limit} left the rest unread")
                    return
        except CutOff as error:
            self.work.error(str(error))
            self.miss("the file is cut off")

    def upstream(self) -> Iterable[Fields]:
        """The live records of the source's own input. Where some were lost, what is read for the rest is not whole."""
        for records in self.work.batches():
            if records.frame.select(IS_REJECTED.any()).item():
                self.work.once("upstream lost", lambda: self.miss("some of the records that drive it were lost"))
            yield records.where(records.live)

    def miss(self, why: str) -> None:
        """Stands a casualty in for records that were never read, which may be anybody's."""
        nothing = pl.DataFrame({LINE: [None]}, schema={LINE: pl.UInt32})
        frame = self._numbered(nothing, IDS_PER_STEP - 1).with_columns(
            pl.lit(State.UNREADABLE, pl.UInt8).alias(STATE), pl.lit(why).alias(LABEL)
        )
        self.work.emit(self.work.records(frame))

    def _add(self, file: SourceFile, frame: pl.DataFrame) -> Records:
        receipt, names = self.work.receipt, field_names(frame.columns)
        file.names = names if file.names in ([], names) else merged_names(file.names, names)
        if self.null_values:
            frame = frame.with_columns(
                pl.when(~column(name).str.strip_chars().is_in(self.null_values)).then(column(kept)).alias(kept)
                for name in names
                for kept in (name, PARSED_NUMBER + name)
                if kept in frame and frame.schema[name] == pl.String
            )
        if LINE not in frame:
            frame = frame.with_row_index(LINE, file.records + 1)
        records = self.work.records(self._numbered(frame, receipt.read).drop(FAULT, strict=False))
        receipt.read += frame.height
        file.records += frame.height
        if FAULT in frame:
            records.fail(frame[FAULT], State.UNREADABLE)
        if record_type := self.work.processor.record_type:
            records.tag(record_type)
        self.work.emit(records)
        return records

    def _numbered(self, frame: pl.DataFrame, first: int) -> pl.DataFrame:
        number = self.work.step.number
        first += number * IDS_PER_STEP
        label = find_field(self.label_field, frame.columns) if self.label_field else None
        own = {
            ID: pl.int_range(first, first + frame.height, dtype=pl.UInt64),
            FILE: pl.lit(number * FILES_PER_STEP + max(len(self.work.receipt.files) - 1, 0), pl.UInt32),
            LINE: pl.col(LINE).cast(pl.UInt32),
        }
        if label:
            own[LABEL] = column(label).cast(pl.String)
        if self.decimal_style is not None:
            own[DECIMAL_STYLE] = pl.lit(int(self.decimal_style), pl.UInt8)
        elif DECIMAL_STYLE in frame:
            own[DECIMAL_STYLE] = pl.col(DECIMAL_STYLE).cast(pl.UInt8)
        hidden = USUAL | own
        return frame.select(~pl.selectors.by_name(*ACCOUNTING, require_all=False), **hidden)
