"""Flows as Parquet files."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate

import polars as pl
from msgspec import Struct

from airflow_rcf.expressions.fields import Fields, columns_for, stack
from airflow_rcf.records.columns import ROW
from airflow_rcf.records.parts import ColumnFiles, NeededFields, Part, PartLoader, lay_out, read_part
from airflow_rcf.settings.names import fold
from airflow_rcf.store.base import Store
from airflow_rcf.store.path import StorePath

Loader = Callable[[], pl.DataFrame]
_FEWEST_CELLS, _MOST_CELLS = 500_000, 5_000_000


class FlowRef(Struct):
    """A flow, as Parquet files in order. One that was only passed along in memory has none."""

    parts: list[Part] = []
    names: list[str] = []
    """Its fields, including those that were not stored because nothing reads them."""
    live: int = 0


def pruned(frame: pl.DataFrame, needs: NeededFields) -> pl.DataFrame:
    return frame[[name for name in columns_for(frame.columns, needs) if name != ROW]]


def loaders(
    store: Store, flows: Sequence[FlowRef], needs: NeededFields, sort_key: str | None = None
) -> Iterator[Loader]:
    """A function to read each batch of these flows, with `ROW`. Sorting holds all of them in memory."""
    parts = [part for flow in flows for part in flow.parts]
    if sort_key and parts:
        whole = Fields(stack([read_part(store, part, needs) for part in parts]))
        key = whole[sort_key]
        order = key.number.data if key.number.errors is None else key.trimmed
        frame = whole.frame.sort(pl.lit(order), maintain_order=True, nulls_last=True).with_row_index(ROW)
        yield from (batch.clone for batch in _slices(frame))
        return

    for part, start in zip(parts, accumulate((part.rows for part in parts), initial=0), strict=False):
        yield PartLoader(store, part, needs, start)


def _slices(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    return frame.iter_slices(max(_MOST_CELLS // frame.width, 1))


def merged_names(*lists: Sequence[str]) -> list[str]:
    """The names in all the lists, each as it was first spelt."""
    names: list[str] = []
    for listed in lists:
        known = {fold(name) for name in names}
        names += [name for name in listed if fold(name) not in known]
    return names


@dataclass(frozen=True)
class Batch:
    """Records on their way out of a step."""

    frame: pl.DataFrame
    """What is to be stored, which may be nothing."""
    names: list[str]
    live: int
    shared: ColumnFiles = field(default_factory=dict)
    """Those of its columns that are stored already."""


class FlowWriter:
    """Gathers small batches, splits large ones, and writes one while the next is being made."""

    def __init__(self, folder: StorePath, ref: FlowRef) -> None:
        self._folder, self._ref = folder, ref
        self._waiting: list[pl.DataFrame] = []
        self._cells = 0
        self._pool = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def add(self, batch: Batch) -> None:
        self._ref.live += batch.live
        if batch.names != self._ref.names:
            self._ref.names = merged_names(self._ref.names, batch.names)
        cells = batch.frame.height * batch.frame.width
        if batch.shared and cells <= _MOST_CELLS:
            self._flush()
            self._write(batch.frame, batch.shared)
        elif cells:
            self._waiting.append(batch.frame)
            self._cells += cells
            if self._cells >= _FEWEST_CELLS:
                self._flush()

    def close(self) -> None:
        self._flush()
        self._wait()

    def abandon(self) -> None:
        self._pool.shutdown()

    def _flush(self) -> None:
        waiting, self._waiting, self._cells = self._waiting, [], 0
        if waiting:
            for frame in _slices(stack(waiting)):
                self._write(frame, {})

    def _write(self, frame: pl.DataFrame, shared: ColumnFiles) -> None:
        file = self._folder / f"{len(self._ref.parts):05}.parquet"
        part, own = lay_out(frame, file.key, shared)
        self._ref.parts.append(part)
        if own.width:
            self._wait()
            self._writing = self._pool.submit(file.write_frame, own)

    def _wait(self) -> None:
        if self._writing:
            self._writing.result()
