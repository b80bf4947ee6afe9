"""A sink's rows, between being checked and being written."""

import polars as pl

from airflow_rcf.books.rows import with_absent
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.spool import Spool
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ID, IS_LIVE, IS_REJECTED, IS_SET_ASIDE, LEG, ROW, STATE, State
from airflow_rcf.records.ledger import Kind


class Staged:
    """What a sink is about to write. A row has its record's hidden columns, a `ROW`, and the prepared values."""

    def __init__(self, ctx: SinkContext) -> None:
        self._ledger = ctx.ledger
        self.rows = Spool(ctx)
        """What will be written."""
        self.left_out = Spool(ctx)
        """Rejected and filtered records, with whatever values could be worked out for them."""
        self.has_legs = False

    @classmethod
    def of(cls, rows: pl.DataFrame, ctx: SinkContext) -> "Staged":
        """Rows that are all to be written. They need not be records."""
        staged = cls(ctx)
        staged.rows.add(with_absent(rows, HIDDEN_COLUMNS))
        return staged

    def add(self, frame: pl.DataFrame) -> None:
        self.has_legs |= bool((frame[LEG] > 0).any())
        live = frame.select(IS_LIVE).to_series()
        self.rows.add(frame if live.all() else frame.filter(live))
        self.left_out.add(frame.filter(~live))

    def remove(self, kind: Kind, rows: pl.DataFrame, message: str | pl.Expr | None = None) -> None:
        """Take out rows that were picked from `rows`. Unless they are skipped, they become rejected records."""
        if rows.is_empty():
            return
        self._ledger.add(kind, rows, message)
        if kind == "failed" or (kind == "pending" and self.has_legs):
            whole = self.rows.pick(pl.col(ROW).is_in(rows[ROW].implode()))
            self.left_out.add(whole.with_columns(pl.lit(State.REJECTED, pl.UInt8).alias(STATE)))
        self.rows.drop(rows)

    def remove_where(self, kind: Kind, where: pl.Expr, message: str | pl.Expr | None = None) -> None:
        for rows in self.rows:
            self.remove(kind, rows.filter(where), message)

    def rejected(self, *columns: str) -> pl.DataFrame | None:
        """The rejected records, except diverted records that arrived after all."""
        if not len(self.left_out):
            return None
        found = self.left_out.pick(IS_REJECTED, *HIDDEN_COLUMNS, *columns)
        is_diverted = pl.col(STATE) == State.DIVERTED
        diverted = found.filter(is_diverted)
        if diverted.height:
            is_back = ~is_diverted & pl.col(ID).is_in(diverted[ID].implode())
            arrived = pl.concat([spool.pick(is_back, ID, LEG) for spool in (self.rows, self.left_out) if len(spool)])
            found = pl.concat([found.filter(~is_diverted), diverted.join(arrived, on=[ID, LEG], how="anti")])
        return found if found.height else None

    def forget_arrived(self) -> None:
        """Drop the records that one flow set aside and another brought, since those are not missing."""
        if not len(self.left_out) or (aside := self.left_out.pick(IS_SET_ASIDE, ROW, ID, LEG)).is_empty():
            return
        is_back = (pl.col(STATE) != State.DIVERTED) & pl.col(ID).is_in(aside[ID].implode())
        arrived = pl.concat([spool.pick(is_back, ID, LEG) for spool in (self.rows, self.left_out) if len(spool)])
        pairs = aside.join(arrived.rename({LEG: "arrived"}), on=ID)
        self.left_out.drop(pairs.filter((pl.col(LEG) == 0) | (pl.col(LEG) == pl.col("arrived"))))

    def keep_legs_together(self, counts_diverted: bool = False) -> None:
        """The legs of one row are written together or not at all."""
        rejected = self.rejected() if self.has_legs and len(self.rows) else None
        if rejected is None:
            return
        rejected = rejected.filter((pl.col(LEG) > 0) & ((pl.col(STATE) != State.DIVERTED) | counts_diverted))
        siblings = self.rows.pick(pl.col(ID).is_in(rejected[ID].implode()), ROW, *HIDDEN_COLUMNS)
        self.remove("pending", siblings, "This leg was not written, because another leg of its row could not be.")
