"""A table that may be too large for memory."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from uuid import uuid4

import polars as pl

from airflow_rcf.expressions.errors import repeat
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.records.columns import ROW
from airflow_rcf.store.path import StorePath

_CELLS_IN_MEMORY = 8_000_000


@dataclass
class _Chunk:
    whole: pl.LazyFrame
    file: Path | None
    first_row: int
    is_kept: pl.Series

    @property
    def kept(self) -> pl.LazyFrame:
        return self.whole if self.is_kept.all() else self.whole.filter(self.is_kept)


class Spool:
    """Frames in order, each row with its `ROW`. The first few stay in memory, and the rest wait on local disk."""

    def __init__(self, ctx: StepContext) -> None:
        self._ctx = ctx
        self._chunks: list[_Chunk] = []
        self._cells = self._height = 0
        self.empty_frame = pl.DataFrame()
        """Its columns, with no rows."""

    def add(self, frame: pl.DataFrame) -> None:
        first, frame = self._height, frame.drop(ROW, strict=False)
        if frame.height or not self._chunks:
            self.empty_frame = frame.clear().with_row_index(ROW)
        if frame.is_empty():
            return
        self._height += frame.height
        self._cells += frame.height * frame.width
        file = self._spill(frame) if self._cells > _CELLS_IN_MEMORY else None
        whole = pl.scan_parquet(file, glob=False) if file else frame.lazy()
        self._chunks.append(_Chunk(whole.with_row_index(ROW, first), file, first, repeat(True, len(frame), pl.Boolean)))

    def _spill(self, frame: pl.DataFrame) -> Path:
        """In the store's own format, so that the file can be stored as it is."""
        path, buffer = self._ctx.scratch / f"{uuid4().hex}.parquet", BytesIO()
        frame.write_parquet(buffer, compression="lz4", statistics=False)
        path.write_bytes(buffer.getbuffer())
        return path

    def __len__(self) -> int:
        return sum(int(chunk.is_kept.sum()) for chunk in self._chunks)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return in_parallel(pl.LazyFrame.collect, (chunk.kept for chunk in self._filled()))

    def batches(self, size: int) -> Iterator[pl.LazyFrame]:
        """The rows that it has now, about so many at a time."""
        batches: dict[int, list[pl.LazyFrame]] = {}
        for chunk in self._filled():
            batches.setdefault(chunk.first_row // size, []).append(chunk.kept)
        return (pl.concat(scans, how="diagonal") for scans in batches.values())

    def pick(self, where: pl.Expr | None = None, *columns: str) -> pl.DataFrame:
        """Some columns of some rows, by default all of each, in one frame. The spool must have been given a frame."""
        scans = (scan if where is None else scan.filter(where) for scan in self._scans())
        frames = [(scan.select(columns) if columns else scan).collect() for scan in scans]
        return pl.concat(frames, how="diagonal", rechunk=False)

    def ever(self, *columns: str) -> pl.DataFrame:
        """Some columns of all the rows that it was given, even those that have been dropped."""
        scans = [chunk.whole for chunk in self._chunks] or [self.empty_frame.lazy()]
        return pl.concat(scan.select(columns).collect() for scan in scans)

    def take(self, keys: pl.DataFrame, on: list[str]) -> pl.DataFrame:
        """Remove the rows that have these distinct keys, and give them, with the other columns of `keys`."""
        joined = (scan.join(keys.lazy(), on=on, nulls_equal=True, maintain_order="left") for scan in self._scans())
        rows = pl.concat([scan.collect() for scan in joined], how="diagonal")
        self.drop(rows)
        return rows

    def drop(self, rows: pl.DataFrame) -> None:
        for chunk in self._chunks:
            is_own = rows[ROW].is_between(chunk.first_row, chunk.first_row + len(chunk.is_kept), "left")
            if is_own.any():
                chunk.is_kept = chunk.is_kept.clone().scatter(rows[ROW].filter(is_own) - chunk.first_row, False)

    def store(self, folder: StorePath) -> list[str]:
        """Write the rows, without `ROW`, as Parquet files that outlast a power cut. Gives their keys."""

        def write(numbered: tuple[int, _Chunk]) -> str:
            number, chunk = numbered
            part = folder / f"{number:05}.parquet"
            if chunk.file and chunk.is_kept.all():
                with part.creating(is_durable=True) as copy:
                    shutil.copyfile(chunk.file, copy)
            else:
                part.write_frame(chunk.kept.drop(ROW).collect(), is_durable=True)
            return part.key

        return list(in_parallel(write, enumerate(self._filled())))

    def _filled(self) -> list[_Chunk]:
        return [chunk for chunk in self._chunks if chunk.is_kept.any()]

    def _scans(self) -> list[pl.LazyFrame]:
        return [chunk.kept for chunk in self._filled()] or [self.empty_frame.lazy()]
