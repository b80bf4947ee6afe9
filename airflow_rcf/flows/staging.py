"""A sink's rows, between being checked and being written."""

from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

import polars as pl

from airflow_rcf.flows.columns import ACCOUNTING, ID, IS_CASUALTY, IS_LIVE, LEG, ROW, STATE, State
from airflow_rcf.flows.ledger import Kind
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.flows.work import Work

_CELLS_IN_MEMORY = 8_000_000


class Spool:
    """Frames in order. The first few stay in memory, and the rest wait on local disk."""

    def __init__(self, work: Work) -> None:
        self._work = work
        self._parts: list[pl.DataFrame | Path] = []
        self._cells = 0
        self._dropped = pl.Series(dtype=pl.UInt32)
        self._height = 0
        self.none = pl.DataFrame()
        """Its columns, with no rows."""

    def add(self, frame: pl.DataFrame) -> None:
        if frame.is_empty():
            return
        frame = frame.drop(ROW, strict=False).with_row_index(ROW, self._height)
        self._height, self.none = self._height + frame.height, frame.clear()
        self._cells += frame.height * frame.width
        if self._cells <= _CELLS_IN_MEMORY:
            self._parts.append(frame)
        else:
            frame.write_ipc(path := self._work.scratch / f"{uuid4().hex}.arrow")
            self._parts.append(path)

    def __len__(self) -> int:
        return self._height - len(self._dropped)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return (frame for frame in in_parallel(pl.LazyFrame.collect, self._scans()) if frame.height)

    def pick(self, where: pl.Expr | None = None, *columns: str) -> pl.DataFrame:
        """Some columns of some rows, by default all of each, in one frame. The spool must have had a row."""
        scans = (scan if where is None else scan.filter(where) for scan in self._scans())
        return pl.concat([(scan.select(columns) if columns else scan).collect() for scan in scans], rechunk=False)

    def drop(self, rows: pl.DataFrame) -> None:
        self._dropped = pl.concat([self._dropped, rows[ROW]]).unique().sort()

    def _scans(self) -> Iterator[pl.LazyFrame]:
        for part in self._parts:
            scan = pl.scan_ipc(part, glob=False) if isinstance(part, Path) else part.lazy()
            if len(self._dropped):
                first, last = scan.select(first=pl.first(ROW), last=pl.last(ROW)).collect().row(0)
                dropped = self._dropped.filter(self._dropped.is_between(first, last))
                scan = scan.filter(~pl.col(ROW).is_in(dropped.implode()))
            yield scan


class Staged:
    """Each row has the record's hidden columns, a `ROW`, and the values that the sink prepared."""

    def __init__(self, work: Work) -> None:
        self._ledger = work.ledger
        self.rows = Spool(work)
        """What will be written."""
        self.absent = Spool(work)
        """Casualties and filtered records, with whatever values could be worked out for them."""
        self._has_legs = False

    def add(self, frame: pl.DataFrame) -> None:
        self._has_legs |= bool((frame[LEG] > 0).any())
        live = frame.select(IS_LIVE).to_series()
        self.rows.add(frame if live.all() else frame.filter(live))
        self.absent.add(frame.filter(~live))

    def remove(self, kind: Kind, rows: pl.DataFrame, message: str | pl.Expr | None = None) -> None:
        """Take out rows that were picked from `rows`. Unless they are skipped, they become casualties."""
        if rows.is_empty():
            return
        self._ledger.add(kind, rows, message)
        if kind == "failed" or (kind == "pending" and self._has_legs):
            whole = self.rows.pick(pl.col(ROW).is_in(rows[ROW].implode()))
            self.absent.add(whole.with_columns(pl.lit(State.LOST, pl.UInt8).alias(STATE)))
        self.rows.drop(rows)

    def remove_where(self, kind: Kind, where: pl.Expr, message: str | pl.Expr | None = None) -> None:
        for rows in self.rows:
            self.remove(kind, rows.filter(where), message)

    def missing(self, *columns: str) -> pl.DataFrame | None:
        """The casualties, except diverted records that arrived after all."""
        if not len(self.absent):
            return None
        found = self.absent.pick(IS_CASUALTY, *ACCOUNTING, *columns)
        is_diverted = pl.col(STATE) == State.DIVERTED
        if (diverted := found.filter(is_diverted)).height:
            is_back = ~is_diverted & pl.col(ID).is_in(diverted[ID].implode())
            arrived = pl.concat([spool.pick(is_back, ID, LEG) for spool in (self.rows, self.absent) if len(spool)])
            found = pl.concat([found.filter(~is_diverted), diverted.join(arrived, on=[ID, LEG], how="anti")])
        return found if found.height else None

    def keep_legs_together(self, minds_diverted: bool = False) -> None:
        """The legs of one row are written together or not at all."""
        if not self._has_legs or not len(self.rows) or (missing := self.missing()) is None:
            return
        missing = missing.filter((pl.col(LEG) > 0) & ((pl.col(STATE) != State.DIVERTED) | minds_diverted))
        siblings = self.rows.pick(pl.col(ID).is_in(missing[ID].implode()), ROW, *ACCOUNTING)
        self.remove("pending", siblings, "This leg was not written, because another leg of its row could not be.")
