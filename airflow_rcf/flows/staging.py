"""A sink's rows, between being checked and being written."""

from collections.abc import Iterator
from dataclasses import dataclass
from uuid import uuid4

import polars as pl

from airflow_rcf.expressions.errors import repeat
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ID, IS_LIVE, IS_REJECTED, IS_SET_ASIDE, LEG, ROW, STATE, State
from airflow_rcf.records.ledger import Kind

_CELLS_IN_MEMORY = 8_000_000


@dataclass
class _Chunk:
    scan: pl.LazyFrame
    first_row: int
    is_kept: pl.Series


class Spool:
    """Frames in order. The first few stay in memory, and the rest wait on local disk."""

    def __init__(self, ctx: StepContext) -> None:
        self._ctx = ctx
        self._chunks: list[_Chunk] = []
        self._cells = self._height = 0
        self.empty_frame = pl.DataFrame()
        """Its columns, with no rows."""

    def add(self, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        first = self._height
        frame = frame.drop(ROW, strict=False).with_row_index(ROW, first)
        self._height, self.empty_frame = first + frame.height, frame.clear()
        self._cells += frame.height * frame.width
        scan = frame.lazy() if self._cells <= _CELLS_IN_MEMORY else self._spill(frame)
        self._chunks.append(_Chunk(scan, first, repeat(True, frame.height, pl.Boolean)))

    def _spill(self, frame: pl.DataFrame) -> pl.LazyFrame:
        constant = [one for one in frame if one.name != ROW and _is_constant(one)]
        varying = frame.drop(pl.selectors.by_name([one.name for one in constant]))
        path = self._ctx.scratch / f"{uuid4().hex}.arrow"
        varying.write_ipc(path)
        values = (pl.lit(one[0], one.dtype).alias(one.name) for one in constant)
        return pl.scan_ipc(path, glob=False).with_columns(values).select(pl.selectors.by_name(frame.columns))

    def __len__(self) -> int:
        return sum(int(chunk.is_kept.sum()) for chunk in self._chunks)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (frame for frame in in_parallel(pl.LazyFrame.collect, self._scans()) if frame.height)

    def pick(self, where: pl.Expr | None = None, *columns: str) -> pl.DataFrame:
        """Some columns of some rows, by default all of each, in one frame. The spool must have had a row."""
        scans = (scan if where is None else scan.filter(where) for scan in self._scans())
        return pl.concat([(scan.select(columns) if columns else scan).collect() for scan in scans], rechunk=False)

    def drop(self, rows: pl.DataFrame) -> None:
        for chunk in self._chunks:
            is_own = rows[ROW].is_between(chunk.first_row, chunk.first_row + len(chunk.is_kept), "left")
            if is_own.any():
                chunk.is_kept = chunk.is_kept.clone().scatter(rows[ROW].filter(is_own) - chunk.first_row, False)

    def _scans(self) -> Iterator[pl.LazyFrame]:
        return (one.scan if one.is_kept.all() else one.scan.filter(one.is_kept) for one in self._chunks)


def _is_constant(column: pl.Series) -> bool:
    is_plain = column.dtype.is_integer() or column.dtype in (pl.String, pl.Boolean)
    return is_plain and column[0] == column[-1] and column.alias("").eq_missing(column[:1]).all()


class Staged:
    """What a sink is about to write. A row has its record's hidden columns, a `ROW`, and the prepared values."""

    def __init__(self, ctx: SinkContext) -> None:
        self._ledger = ctx.ledger
        self.rows = Spool(ctx)
        """What will be written."""
        self.left_out = Spool(ctx)
        """Rejected and filtered records, with whatever values could be worked out for them."""
        self._has_legs = False

    def add(self, frame: pl.DataFrame) -> None:
        self._has_legs |= bool((frame[LEG] > 0).any())
        live = frame.select(IS_LIVE).to_series()
        self.rows.add(frame if live.all() else frame.filter(live))
        self.left_out.add(frame.filter(~live))

    def remove(self, kind: Kind, rows: pl.DataFrame, message: str | pl.Expr | None = None) -> None:
        """Take out rows that were picked from `rows`. Unless they are skipped, they become rejected records."""
        if rows.is_empty():
            return
        self._ledger.add(kind, rows, message)
        if kind == "failed" or (kind == "pending" and self._has_legs):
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
        rejected = self.rejected() if self._has_legs and len(self.rows) else None
        if rejected is None:
            return
        rejected = rejected.filter((pl.col(LEG) > 0) & ((pl.col(STATE) != State.DIVERTED) | counts_diverted))
        siblings = self.rows.pick(pl.col(ID).is_in(rejected[ID].implode()), ROW, *HIDDEN_COLUMNS)
        self.remove("pending", siblings, "This leg was not written, because another leg of its row could not be.")
