"""A batch of a flow, as Parquet. A column that a step left as it was stays in the file that it came from."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl
from msgspec import Struct

from airflow_rcf.expressions.fields import columns_for
from airflow_rcf.records.columns import HIDDEN_DEFAULTS, ROW
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store

NeededFields = frozenset[str] | None
"""Folded field names. None stands for all fields."""
ColumnFiles = Mapping[str, str | None]
"""For each column, the key of its file. None for a hidden column that has its default value throughout."""


class Part(Struct, frozen=True):
    """Some rows of a flow, whose columns may be in several Parquet files."""

    rows: int
    keys: list[str]
    columns: dict[str, int | None]
    """Each column's file, by its place in `keys`. A hidden column that has its default value throughout has none."""


class CleanedUp(Stop):
    def __init__(self) -> None:
        super().__init__("This run's flows have been cleaned up. Clear the whole run to read its files again.")


def read_part(store: Store, part: Part, needs: NeededFields) -> pl.DataFrame:
    names, found = columns_for(part.columns, needs), list[pl.Series]()
    for at, key in enumerate(part.keys):
        if own := [name for name in names if part.columns[name] == at]:
            try:
                found += store.scan(key).select(pl.selectors.by_name(own)).collect().get_columns()
            except FileNotFoundError:
                raise CleanedUp from None
    defaults = (HIDDEN_DEFAULTS[name].alias(name) for name in names if part.columns[name] is None)
    return pl.DataFrame(found).with_columns(defaults)[names]


def lay_out(frame: pl.DataFrame, key: str, shared: ColumnFiles) -> tuple[Part, pl.DataFrame]:
    """The part for a frame, and those of its columns that must be written to `key`."""
    hidden = [name for name in HIDDEN_DEFAULTS if name in frame and name not in shared]
    is_default = frame.select(pl.col(name).eq_missing(HIDDEN_DEFAULTS[name]).all() for name in hidden)
    defaults = {name: None for name in hidden if is_default[name].item()}
    files = dict.fromkeys(frame.columns, key) | defaults | dict(shared)
    keys = list(dict.fromkeys(filter(None, files.values())))
    columns = {name: None if home is None else keys.index(home) for name, home in files.items()}
    return Part(frame.height, keys, columns), frame[[name for name, home in files.items() if home == key]]


@dataclass(frozen=True)
class PartLoader:
    store: Store
    part: Part
    needs: NeededFields
    start: int

    def __call__(self) -> pl.DataFrame:
        return read_part(self.store, self.part, self.needs).with_row_index(ROW, self.start)

    def shared(self, loaded: pl.DataFrame, made: pl.DataFrame) -> ColumnFiles:
        """The columns of `made` that are still as they were loaded."""
        files = {name: None if at is None else self.part.keys[at] for name, at in self.part.columns.items()}
        same = {
            name: files[name]
            for name in made.columns
            if files.get(name) and name in loaded and made[name].equals(loaded[name], check_dtypes=True)
        }
        # A worker fetches a file whole, which is not worth it for a few columns of a wide source.
        return same if 2 * len(same) >= sum(map(bool, files.values())) else {}
