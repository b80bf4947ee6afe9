"""Running an earlier run's records again, with some of them mended.

Every record goes through, so that each portfolio is whole. What was loaded the first time is unchanged in the plan.
"""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from airflow_rcf.expressions.errors import complain, first_of, null_unless
from airflow_rcf.expressions.fields import Fields, stack
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.contract import FAULT, LINE, ParseRequest
from airflow_rcf.formats.csv import CsvParser
from airflow_rcf.formats.spreadsheet_edits import classify_edit
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import CAUSE, FILE, ID, ORIGINAL, STATE, State
from airflow_rcf.records.ids import FILE_NUMBERS, RECORD_IDS
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.receipt import Receipt
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.names import fold
from airflow_rcf.store.base import Store

RUN, RECORD, ACTION = "_Run", "_Record", "_Action"
SOURCE_FILE, SOURCE_LINE, REASON = "_File", "_Line", "_Reason"
OWN_COLUMNS = (SOURCE_FILE, SOURCE_LINE, REASON, ACTION, RECORD, RUN)
EXTRA_CELLS = "_Extra"
"""What a ragged row has beyond its last column. The user empties it, once its cells are where they belong."""
_NAME = "The replay file"


class Replay:
    def __init__(self, text: str, dataflow_id: str, store: Store, earlier: Sequence[str] = ()) -> None:
        """`earlier` has the text of each earlier replay of the same run, oldest first."""
        self._rows = _read_rows(text)
        self._newest_first = [self._rows, *map(_read_rows, reversed(earlier))]
        self.folder = RunFolder(store, self._rows[RUN].trimmed[0] or "")
        """That of the run that is being mended."""
        self._check_rows(dataflow_id)
        self._check_records_exist()

    def _check_rows(self, dataflow_id: str) -> None:
        rows = self._rows
        is_other_run = rows[RUN].trimmed.ne_missing(self.folder.key) | (not self.folder.belongs_to(dataflow_id))
        self._refuse(
            rows.frame[FAULT].cast(pl.String),
            complain(is_other_run, f"{RUN} must name one run of {dataflow_id}."),
            complain(~rows[RECORD].trimmed.is_first_distinct(), "This record comes twice."),
            complain(~_actions(rows).is_in(["", "load", "drop"]), f"{ACTION} must be empty, load or drop."),
        )

    def _check_records_exist(self) -> None:
        pattern = r"^(?<step>[\w.-]+)#(?<position>[0-9]{1,12})#(?<attempt>\w+)$"
        named = self._rows[RECORD].trimmed.str.extract_groups(pattern).struct.unnest()
        read = {}
        for key in named["step"].drop_nulls().unique():
            if receipt := self.finished(key):
                read[f"{key}#{receipt.attempt}"] = receipt.read
        count = (named["step"] + "#" + named["attempt"]).replace_strict(read, default=0, return_dtype=pl.Int64)
        why = f"{self.folder} has no such {RECORD}. It was edited, or the run has been cleared since."
        self._refuse(complain((named["position"].cast(pl.Int64) >= count).fill_null(True), why))

    def _refuse(self, *faults: pl.Series | None, lines: pl.Series | None = None) -> None:
        fault = first_of(*faults)
        if fault is not None and fault.count():
            at = fault.is_not_null().arg_true()[0]
            raise Stop(f"{_NAME}, line {(self._rows.frame[LINE] if lines is None else lines)[at]}: {fault[at]}")

    def finished(self, key: str) -> Receipt | None:
        """The step's receipt in the earlier run, if it finished there."""
        receipt = self.folder.read_receipt(key)
        return None if receipt is None or receipt.stop else receipt

    def mend(self, records: Records, step: Step, attempt: str) -> None:
        """Make a batch that this attempt at `step` read in the earlier run into one of this run's."""
        position = RECORD_IDS.position_of(pl.col(ID))
        records.frame = records.frame.with_columns(
            RECORD_IDS.make(step.number, position),
            FILE_NUMBERS.make(step.number, FILE_NUMBERS.position_of(pl.col(FILE))),
            pl.when(pl.col(CAUSE) > 0).then(step.number).otherwise(0).cast(pl.UInt16).alias(CAUSE),
        )
        sought = records.frame.select(record=pl.concat_str(pl.lit(f"{step.key}#"), position, pl.lit(f"#{attempt}")))
        fields = {fold(name) for name in records.names}
        is_mended = is_dropped = has_extra = records.flags(False)
        for rows in self._newest_first:
            listed = rows[RECORD].trimmed.to_frame("record").with_row_index()
            at = null_unless(sought.join(listed, on="record", how="left", maintain_order="left")["index"], ~is_mended)
            action = _actions(rows).gather(at)
            is_changed = self._take_cells(records, fields, rows, at)
            is_mended = is_mended | is_changed | action.is_in(["load", "drop"]).fill_null(False)
            is_dropped = is_dropped | action.eq_missing("drop")
            has_extra = has_extra | (is_changed & action.eq_missing("") & ~rows[EXTRA_CELLS].is_empty.gather(at))
        was_unread = (records.frame[STATE] != State.LIVE) & records.frame[LINE].is_not_null()
        records.mark(STATE, was_unread, int(State.LIVE))
        unmended = complain(was_unread & ~is_mended, "The record could not be read, and was not mended.")
        why = f"The row still has cells in {EXTRA_CELLS}. Put them right and empty it, or set {ACTION} to load."
        records.fail(first_of(unmended, complain(was_unread & has_extra, why)), State.UNREADABLE)
        records.filter_out(is_dropped, complain(is_dropped, "It was dropped in the replay file."))

    def _take_cells(self, records: Records, fields: set[str], rows: Fields, at: pl.Series) -> pl.Series:
        """Copy the mended cells in from these of the rows, and give the records in which one of `fields` changed.

        What a spreadsheet did to a cell is undone or refused, unless its row has an action.
        """
        is_changed, reasons = records.flags(False), rows[REASON].text.gather(at)
        if not at.count():
            return is_changed
        is_guarded = _actions(rows).gather(at).eq_missing("")
        for name in rows.names:
            if name in (*OWN_COLUMNS, EXTRA_CELLS):
                continue
            old, new = records[name].text, rows[name].text.gather(at)
            new = new.str.replace(r"^'(\s*[=+@-])", "$1")  # escaped on the way out
            differs = at.is_not_null() & old.ne_missing(new) & ("'" + new).fill_null("").ne_missing(old)
            if not differs.any():
                continue
            cells = zip(old, new, reasons, differs & is_guarded, strict=True)
            edits = pl.Series(
                [classify_edit(*cell) if is_judged else "typed" for *cell, is_judged in cells], dtype=pl.String
            )
            change = (f'{name} was "', old, '" and is now "', new, '", as a spreadsheet would write it.')
            if rows is self._rows:  # an earlier file can no longer be put right
                why = f" Put it back, or set {ACTION} to load."
                self._refuse(complain(edits == "damaged", *change, why), lines=rows.frame[LINE].gather(at))
                records.warn(complain(edits == "respelt", *change, f" The first is kept, unless {ACTION} is load."))
            differs &= edits == "typed"
            if fold(name) in fields:  # a column of someone's notes mends nothing
                is_changed |= differs
                _keep_original(records, name, differs)
            records[name] = choose([(differs, Value(new))], records[name])
        return is_changed


def _actions(rows: Fields) -> pl.Series:
    return rows[ACTION].trimmed.str.to_lowercase().fill_null("")


def _keep_original(records: Records, name: str, is_changed: pl.Series) -> None:
    """What an earlier replay kept is older, so it stays. An empty cell is kept as empty text."""
    original = null_unless(records[name].text.fill_null(""), is_changed)
    if (kept := records.frame.get_column(ORIGINAL + fold(name), default=None)) is not None:
        original = kept.fill_null(original)
    records.frame = records.frame.with_columns(original.alias(ORIGINAL + fold(name)))


def _read_rows(text: str) -> Fields:
    with TemporaryDirectory() as folder:
        path = Path(folder, "mended.csv")
        path.write_text(text, encoding="utf-8")
        frames = list(CsvParser.of({}).read(path, ParseRequest(_NAME, [RUN, RECORD, ACTION], reads_all=True)))
    if not any(frame.height for frame in frames):
        raise Stop(f"{_NAME} has no records.")
    return Fields(stack(frames))
