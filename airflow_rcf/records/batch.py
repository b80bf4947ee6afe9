"""A batch of records at one step. A processor only says which of them failed, and why."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.expressions.comparisons import is_true
from airflow_rcf.expressions.errors import Errors, first_of
from airflow_rcf.expressions.fields import Fields
from airflow_rcf.records.columns import ANY_TYPE, CAUSE, DEFERRED, FILTERED, ID, IS_SET_ASIDE, LEG, STATE, TYPE, State
from airflow_rcf.records.ledger import Kind, Ledger
from airflow_rcf.settings.names import fold

FILTERED_FIELD = "_Filtered"
FILTERED_TYPES = ("filtered", "_filtered")


class Records(Fields):
    """A batch of records: live, filtered and rejected. Only a live one can be failed, flagged, held or warned about."""

    def __init__(self, frame: pl.DataFrame, ledger: Ledger) -> None:
        super().__init__(frame)
        self.ledger = ledger

    @property
    def live(self) -> pl.Series:
        return (self.frame[STATE] == State.LIVE) & ~self.frame[FILTERED]

    @property
    def is_unreadable(self) -> pl.Series:
        return self.frame[STATE] == State.UNREADABLE

    @property
    def is_set_aside(self) -> pl.Series:
        return self.frame.select(IS_SET_ASIDE).to_series()

    def where(self, rows: pl.Series | pl.Expr) -> "Records":
        return Records(self.frame.filter(rows), self.ledger)

    def fail(self, errors: Errors, state: State = State.REJECTED) -> None:
        """Fail each live record that has a message."""
        self._reject("failed", errors, state)

    def flag(self, messages: Errors) -> None:
        """Skip these records with a warning. They are rejected, so a flagged holding holds its portfolio back."""
        self._reject("flagged", messages, State.REJECTED)

    def hold(self, messages: Errors) -> None:
        """Hold these records back as pending: nothing is wrong with them, but they cannot be loaded."""
        self._reject("pending", messages, State.REJECTED)

    def warn(self, messages: Errors) -> None:
        self._enter("warning", messages)

    def filter_out(self, rows: pl.Series, messages: Errors = None) -> None:
        """Leave records out on purpose."""
        if rows.any():
            self._enter("skipped", messages)
            self.mark(FILTERED, rows & ~self.is_unreadable, True)

    def set_aside(self, rows: pl.Series) -> None:
        """Keep records that would otherwise be dropped, where they count for nothing. See `IS_SET_ASIDE`."""
        self.mark(STATE, rows, int(State.DIVERTED))
        self.mark(FILTERED, rows, True)

    def divert(self, rows: pl.Series) -> "Records":
        """Take these records out for another port, and leave a marker of each, so that a sink knows it is missing.

        The records that are given have a marker for each leg of theirs that stays. A filtered record goes both ways,
        since the other port may lead to the look-up that tells which holding it is.
        """
        leaving, ids = rows & self.live, self.frame[ID]
        is_staying_leg = ~rows & self.live & (self.frame[LEG] > 0) & ids.is_in(ids.filter(leaving).implode())
        diverted = self.where(rows | is_staying_leg)
        diverted.mark(STATE, is_staying_leg.filter(rows | is_staying_leg), int(State.DIVERTED))
        self.mark(STATE, leaving, int(State.DIVERTED))
        return diverted

    @property
    def deferred(self) -> Errors:
        return self._column(DEFERRED)

    def carry_deferred(self) -> None:
        """Let the records whose failures this step's ledger has deferred go on live, each with its reason."""
        if not self.ledger.deferred:
            return
        failures = pl.concat(self.ledger.deferred[:]).unique([ID, LEG], keep="first")
        why = self.frame.select(ID, LEG).join(failures, on=[ID, LEG], how="left", maintain_order="left")["message"]
        self.mark(STATE, why.is_not_null() & (self.frame[CAUSE] == self.ledger.step_number), int(State.LIVE))
        self._frame = self._frame.with_columns(pl.lit(first_of(self.deferred, why)).alias(DEFERRED))

    def excuse(self, rows: pl.Series) -> None:
        """Forget the deferred failures of these records."""
        if self.deferred is not None:
            self.mark(DEFERRED, rows, None)

    def honour_filtered_field(self) -> None:
        if self.find(FILTERED_FIELD):
            truth = is_true(self[FILTERED_FIELD])
            self.fail(truth.errors)
            self.filter_out(truth.holds)

    def tag(self, record_type: str, rows: pl.Series | None = None) -> None:
        rows = self.flags(True) if rows is None else rows
        if fold(record_type) in FILTERED_TYPES:
            self.filter_out(rows)
        else:
            self.mark(TYPE, rows, record_type)

    def has_type(self, record_types: Sequence[str]) -> pl.Series:
        return self.frame[TYPE].str.to_lowercase().is_in([fold(type) for type in record_types]).fill_null(False)

    @property
    def may_have_any_type(self) -> pl.Series:
        return self.is_unreadable | self.frame[TYPE].eq_missing(ANY_TYPE)

    def mark(self, hidden: str, rows: pl.Series, value: object) -> None:
        """Set a hidden column for some rows."""
        changed = pl.when(rows).then(pl.lit(value, self._frame.schema[hidden])).otherwise(hidden)
        self._frame = self._frame.with_columns(changed.alias(hidden))

    def expand(self, copies: pl.Series) -> pl.Series:
        """Repeat each record, in place, once for each item of its list in `copies`. Gives each new record's item."""
        items = copies.to_frame("item").with_row_index().explode("item", keep_nulls=True)
        self.frame = self.frame[items["index"]]
        self.number_legs(items["index"])
        return items["item"]

    def number_legs(self, rows: pl.Series) -> None:
        """Make legs of the records that were copied from one row."""
        row = pl.col("row")
        copy = rows.to_frame("row").select(pl.when(row.is_duplicated()).then(row.cum_count().over(row))).to_series()
        leg = (pl.col(LEG).cast(pl.Int64) * 1009 + copy) % (1 << 32)
        self._frame = self._frame.with_columns(leg.cast(pl.UInt32).fill_null(pl.col(LEG)))

    def _enter(self, kind: Kind, messages: Errors) -> pl.Series | None:
        if messages is None or messages.null_count() == len(messages):
            return None
        rows = messages.is_not_null() & self.live
        if not rows.any():
            return None
        self.ledger.add(kind, self.frame.select(pl.selectors.starts_with("rcf:")).filter(rows), messages.filter(rows))
        return rows

    def _reject(self, kind: Kind, messages: Errors, state: State) -> None:
        rows = self._enter(kind, messages)
        if rows is not None:
            self.mark(STATE, rows, int(state))
            self.mark(CAUSE, rows, self.ledger.step_number)
