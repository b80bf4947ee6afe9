"""What the journal knows of earlier runs, as one step's plan and rules ask it."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import cached_property

import polars as pl

from airflow_rcf.plans.columns import CHANGES, IS_CANCEL, UNCHANGED
from airflow_rcf.plans.frames import stacked
from airflow_rcf.records.columns import FILE
from airflow_rcf.runs.entry import Entry, LoadedFile
from airflow_rcf.runs.journal import ENTRY, Journal, standing

_FACTS = {ENTRY: pl.UInt32, "run_date": pl.Date, "dataflow": pl.String}
_FILE_FACTS = {ENTRY: pl.UInt32, FILE: pl.UInt32, "source": pl.String, "file": pl.String, "sha256": pl.String}


class Past:
    def __init__(self, journal: Journal, entries: Sequence[Entry], now: Entry) -> None:
        """`now` is the entry that the step is making."""
        self.journal, self.now, self._all = journal, now, list(entries)
        self.entries = self.of(now.entity)
        """The entries about its own entity that still count, oldest first."""

    def of(self, entity: str) -> list[Entry]:
        """An undo states nothing of its own, and what it undid no longer counts."""
        return [entry for entry in standing(self._all) if entry.entity == entity and not entry.undoes]

    @cached_property
    def retried(self) -> list[Entry]:
        """What this step's earlier attempts at the same input wrote."""
        return [
            entry for entry in standing(self._all) if entry.entity == self.now.entity and entry.is_retry_of(self.now)
        ]

    @cached_property
    def earlier_runs(self) -> list[Entry]:
        """The entries, but for this run's other steps, and this step's retries unless another run came after them."""
        now = self.now
        last_other = max((entry.number for entry in self.entries if entry.attempt != now.attempt), default=0)
        return [
            entry
            for entry in self.entries
            if entry.attempt != now.attempt
            or (entry.step == now.step and (entry.number < last_other or not entry.is_retry_of(now)))
        ]

    @cached_property
    def later(self) -> list[Entry]:
        """Those of runs for a later business date."""
        return [entry for entry in self.entries if entry.run_date > self.now.run_date]

    @cached_property
    def same_date(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.run_date == self.now.run_date]

    def own(self, entries: Iterable[Entry]) -> list[Entry]:
        """Those of this dataflow."""
        return [entry for entry in entries if entry.dataflow == self.now.dataflow]

    def on_days(self, days: Iterable[date]) -> list[Entry]:
        """The entries that have a row with one of these trade dates or effective dates."""
        wanted = set(days)
        return [entry for entry in self.entries if not wanted.isdisjoint(entry.days)]

    def loads_of(self, file: LoadedFile) -> list[tuple[Entry, LoadedFile]]:
        """Each time that an earlier run loaded a file with the same checksum."""
        return self._loads.get(file.sha256 or "", [])

    @cached_property
    def _loads(self) -> dict[str, list[tuple[Entry, LoadedFile]]]:
        loads: dict[str, list[tuple[Entry, LoadedFile]]] = {}
        checksums = {file.sha256 for file in self.now.files}
        for entry in self.earlier_runs:
            for file in entry.files:
                if file.sha256 and file.sha256 in checksums:
                    loads.setdefault(file.sha256, []).append((entry, file))
        return loads

    def undone_loads_of(self, file: LoadedFile) -> list[tuple[Entry, LoadedFile]]:
        """This dataflow's loads of a copy of the file that were undone, unless this run is one of those again."""
        return [(entry, then) for entry in self._undone for then in entry.files if then.is_copy_of(file)]

    @cached_property
    def _undone(self) -> list[Entry]:
        now, numbers = self.now, {entry.number for entry in self.entries}
        checksums = {file.sha256 for file in now.files}

        def is_run_again(entry: Entry) -> bool:
            has_files = checksums <= {file.sha256 for file in entry.files}
            return has_files and now.kind == "load" and now.run_date <= entry.run_date

        own = (entry for entry in self.own(self._all) if entry.entity == now.entity and entry.number not in numbers)
        return [entry for entry in own if not is_run_again(entry)]

    @cached_property
    def lingering(self) -> list[int]:
        """The numbers of the files that were loaded before, are untouched, and are read beside a newer one."""
        return [file.number for file in self.now.files if self._lingers(file)]

    def _lingers(self, file: LoadedFile) -> bool:
        known = self.loads_of(file) or self.undone_loads_of(file)
        loads = [(entry, then) for entry, then in known if then.is_same_as(file)]
        # Running a date again must not turn what was held into a quiet skip.
        if not loads or (loads[-1][1].has_holds and loads[0][0].run_date == self.now.run_date):
            return False
        beside = (other for other in self.now.files if other.source == file.source and not other.is_copy_of(file))
        return any(other.rank > file.rank for other in beside)

    def read(
        self, entries: Sequence[Entry], tables: Sequence[str], columns: Sequence[str], where: pl.Expr | None = None
    ) -> pl.DataFrame | None:
        """Rows of the journal, each with its entry's `run_date` and `dataflow`, and its file's number."""
        rows = self.journal.read(entries, tables, list(dict.fromkeys([*columns, FILE])), where)
        if rows is None:
            return None
        facts = pl.DataFrame([(one.number, one.run_date, one.dataflow) for one in entries], _FACTS, orient="row")
        return rows.join(facts, on=ENTRY, maintain_order="left")

    def changes(self, entries: Sequence[Entry], columns: Sequence[str], where: pl.Expr) -> pl.DataFrame | None:
        """The rows that changed the book, and the cancels that would have if they had found something."""
        made = self.read(entries, CHANGES, columns, where)
        in_vain = self.read(entries, [UNCHANGED], columns, where & pl.col(IS_CANCEL))
        return made if in_vain is None else stacked(made, in_vain)

    def with_files(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Rows of the journal, with their files' `source`, `sha256`, and name as `file`."""
        entries = (self._all[number - 1] for number in rows[ENTRY].unique())
        files = [
            (one.number, file.number, file.source, file.name, file.sha256) for one in entries for file in one.files
        ]
        facts = pl.DataFrame(files, _FILE_FACTS, orient="row")
        return rows.join(facts, on=[ENTRY, FILE], how="left", maintain_order="left")


def from_other_files(past: Past, entries: list[Entry], rows: pl.DataFrame | None) -> pl.DataFrame | None:
    """Those of the journal's rows that did not come from a copy of one of the entries' files."""
    own = [file.sha256 for entry in entries for file in entry.files if file.sha256]
    return None if rows is None else past.with_files(rows).filter(~pl.col("sha256").is_in(own).fill_null(False))
