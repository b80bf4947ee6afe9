"""What one step has to say about records. Each record's outcome is worked out from these entries."""

from collections.abc import Callable
from threading import Lock
from typing import Final, Literal, get_args

import polars as pl

from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.columns import CAUSE, FILE, HIDDEN_COLUMNS, ID, LABEL, LEG
from airflow_rcf.settings.secrets import MASK, revealed

Kind = Literal["failed", "flagged", "pending", "loaded", "skipped", "warning", "foreign", "ours"]
UNMATCHED_PORTFOLIO: Final = "foreign"
MATCHED_PORTFOLIO: Final = "ours"
"""Whether a record's portfolio code matched, which decides if its failure matters. Stored runs fix the spellings."""

ENTRIES = pl.Schema({name: HIDDEN_COLUMNS[name] for name in (ID, LEG, FILE, LINE, LABEL, CAUSE)})
ENTRIES.update(kind=pl.Enum(get_args(Kind)), message=pl.String())
_ROWS_A_PART = 500_000


class Ledger:
    def __init__(self, step_number: int, save: Callable[[pl.DataFrame], None], defers: bool = False) -> None:
        self.step_number, self._save, self._defers = step_number, save, defers
        self.deferred: list[pl.DataFrame] = []
        """With `defers`, the failures are kept here instead, to travel on with their records."""
        self._waiting: list[pl.DataFrame] = []
        self._count, self._lock = 0, Lock()

    def add(self, kind: Kind, rows: pl.DataFrame, message: str | pl.Expr | pl.Series | None = None) -> None:
        """An entry for each row. A text message is taken as it is, not as a column's name."""
        if rows.is_empty():
            return
        text = message if isinstance(message, pl.Expr) else pl.lit(message, pl.String)
        if message is not None:
            for secret in revealed():
                text = text.str.replace_all(secret, MASK, literal=True)
        entries = rows.select(ID, LEG, FILE, LINE, LABEL, CAUSE, kind=pl.lit(kind, ENTRIES["kind"]), message=text)
        if self._defers and kind == "failed":
            self.deferred.append(entries)
            return
        with self._lock:
            self._waiting.append(entries)
            self._count += entries.height
        if self._count >= _ROWS_A_PART:
            self.flush()

    def flush(self) -> None:
        with self._lock:
            if self._waiting:
                self._save(pl.concat(self._waiting))
            self._waiting, self._count = [], 0
