"""Running an earlier run's records again, with some of them mended.

Every record goes through, so that each portfolio is whole. The sinks then leave out what was loaded the first time.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import polars as pl

from airflow_rcf.expressions.errors import complain, first_of
from airflow_rcf.expressions.fields import Fields, stack
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.contract import FAULT, LINE, ParseRequest
from airflow_rcf.formats.csv import CsvParser
from airflow_rcf.formats.spreadsheet_edits import classify_edit
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import CAUSE, FILE, FILES_PER_STEP, ID, IDS_PER_STEP, STATE, State
from airflow_rcf.runs.receipt import Receipt
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store

RUN, RECORD, ACTION = "_Run", "_Record", "_Action"
SOURCE_FILE, SOURCE_LINE, REASON = "_File", "_Line", "_Reason"
OWN_COLUMNS = (SOURCE_FILE, SOURCE_LINE, REASON, ACTION, RECORD, RUN)
LOADED = "loaded.parquet"
"""In a run's folder: for each `source` step, in order, whether each record `is_loaded` by now."""
_NAME = "The replay file"


class Replay:
    def __init__(self, text: str, dataflow_id: str, store: Store) -> None:
        self._store = store
        with TemporaryDirectory() as folder:
            (path := Path(folder, "mended.csv")).write_text(text, encoding="utf-8")
            frames = list(CsvParser.of({}).read(path, ParseRequest(_NAME, [RUN, RECORD, ACTION], reads_all=True)))
        if not any(frame.height for frame in frames):
            raise Stop(f"{_NAME} has no records.")
        self._rows = rows = Fields(stack(frames))
        self._action = rows[ACTION].trimmed.str.to_lowercase().fill_null("")
        self.folder: str = rows[RUN].trimmed[0] or ""
        is_ours = re.fullmatch(rf"runs/{re.escape(dataflow_id)}/[\w-]+", self.folder) is not None
        self._refuse(
            rows.frame[FAULT].cast(pl.String),
            complain(
                rows[RUN].trimmed.ne_missing(self.folder) | (not is_ours), f"{RUN} must name one run of {dataflow_id}."
            ),
            complain(~rows[RECORD].trimmed.is_first_distinct(), "This record comes twice."),
            complain(~self._action.is_in(["", "load", "drop"]), f"{ACTION} must be empty, load or drop."),
        )
        parts = rows[RECORD].trimmed.str.extract_groups(r"^([\w.-]+)#([0-9]{1,12})#(\w+)$").struct.unnest()
        receipts = {key: found for key in parts["1"].drop_nulls().unique() if (found := self.finished(key))}
        read = {f"{key}#{receipt.attempt}": receipt.read for key, receipt in receipts.items()}
        count = (parts["1"] + "#" + parts["3"]).replace_strict(read, default=0, return_dtype=pl.Int64)
        why = f"{self.folder} has no such {RECORD}. It was edited, or the run has been cleared since."
        self._refuse(complain((parts["2"].cast(pl.Int64) >= count).fill_null(True), why))

    def _refuse(self, *faults: pl.Series | None, lines: pl.Series | None = None) -> None:
        if (fault := first_of(*faults)) is not None and fault.count():
            at = fault.is_not_null().arg_true()[0]
            raise Stop(f"{_NAME}, line {(self._rows.frame[LINE] if lines is None else lines)[at]}: {fault[at]}")

    def finished(self, key: str) -> Receipt | None:
        """The step's receipt in the earlier run, if it finished there."""
        stored = self._store.read(f"{self.folder}/steps/{key}/receipt.json")
        receipt = None if stored is None else msgspec.json.decode(stored, type=Receipt)
        return None if receipt is None or receipt.stop else receipt

    def loaded_ids(self, steps: Sequence[Step]) -> pl.Series:
        """The records that need no loading, by their ids in this run."""
        numbers = {step.key: step.number for step in steps}
        number = pl.col("source").replace_strict(numbers, default=None, return_dtype=pl.UInt64)
        ids = number * IDS_PER_STEP + pl.int_range(pl.len(), dtype=pl.UInt64).over("source")
        return (
            self._store.scan(f"{self.folder}/{LOADED}")
            .select(ids.filter("is_loaded").drop_nulls())
            .collect()
            .to_series()
        )

    def mend(self, records: Records, step: Step) -> None:
        """Make a batch that `step` read in the earlier run into one of this run's."""
        records.frame = records.frame.with_columns(
            pl.col(ID) % IDS_PER_STEP + step.number * IDS_PER_STEP,
            pl.col(FILE) % FILES_PER_STEP + step.number * FILES_PER_STEP,
            pl.when(pl.col(CAUSE) > 0).then(step.number).otherwise(0).cast(pl.UInt16).alias(CAUSE),
        )
        sought = records.frame.select(record=pl.concat_str(pl.lit(f"{step.key}#"), pl.col(ID) % IDS_PER_STEP))
        listed = self._rows[RECORD].trimmed.str.replace(r"#\w+$", "").to_frame("record").with_row_index()
        at = sought.join(listed, on="record", how="left", maintain_order="left")["index"]
        action = self._action.gather(at)
        is_mended = self._take_cells(records, at, action.eq_missing("")) | action.is_in(["load", "drop"]).fill_null(
            False
        )
        was_unread = (records.frame[STATE] != State.LIVE) & records.frame[LINE].is_not_null()
        records.mark(STATE, was_unread, int(State.LIVE))
        records.fail(
            complain(was_unread & ~is_mended, "The record could not be read, and was not mended."), State.UNREADABLE
        )
        records.filter_out(
            is_dropped := action.eq_missing("drop"), complain(is_dropped, "It was dropped in the replay file.")
        )

    def _take_cells(self, records: Records, at: pl.Series, is_guarded: pl.Series) -> pl.Series:
        """Gives the records that changed. What a spreadsheet did to a guarded record's cell is undone or refused."""
        is_changed, reasons = records.flags(False), self._rows[REASON].text.gather(at)
        for name in (name for name in self._rows.names if at.count() and name not in OWN_COLUMNS):
            old, new = records[name].text, self._rows[name].text.gather(at)
            new = new.str.replace(r"^'(\s*[=+@-])", "$1")  # escaped on the way out
            differs = at.is_not_null() & old.ne_missing(new) & ("'" + new).fill_null("").ne_missing(old)
            if not differs.any():
                continue
            cells = zip(old, new, reasons, differs & is_guarded, strict=True)
            edits = pl.Series(
                [classify_edit(*cell) if is_judged else "typed" for *cell, is_judged in cells], dtype=pl.String
            )
            change = (f'{name} was "', old, '" and is now "', new, '", as a spreadsheet would write it.')
            why = f" Put it back, or set {ACTION} to load."
            self._refuse(complain(edits == "damaged", *change, why), lines=self._rows.frame[LINE].gather(at))
            records.warn(complain(edits == "respelt", *change, f" The first is kept, unless {ACTION} is load."))
            differs &= edits == "typed"
            if records.find(name):  # a column of someone's notes mends nothing
                is_changed |= differs
            records[name] = choose([(differs, Value(new))], records[name])
        return is_changed
