"""Plans in which a row is one thing in the book, such as a transaction or a quote."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

import polars as pl

from airflow_rcf.books.model import FROM, MESSAGE, UNTIL, Answer, Property
from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.rows import TEXT, column_as_text, with_absent
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.spool import Spool
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import (
    BEFORE,
    CHANGES,
    DIFFERS,
    EXISTS,
    IS_CANCEL,
    NEW,
    REPLACES,
    REVISED,
    STATED,
    UNCHANGED,
    as_it_was,
    own_values,
)
from airflow_rcf.plans.frames import among, days_of, stacked
from airflow_rcf.plans.past import Past
from airflow_rcf.plans.plan import Plan, finish
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ID, ROW
from airflow_rcf.records.ledger import ENTRIES, Kind
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import TABLE, Journal

_ORIGIN = [name for name in ENTRIES if name in HIDDEN_COLUMNS]
_ROWS_A_BATCH = 500_000


class KeyedPlan(Plan):
    """The staged rows that the book lacks stay where they are, as the table of new rows."""

    telling: ClassVar[str]
    """The column of the key that narrows a search most."""
    dated_by: ClassVar[str | None] = None
    noted: ClassVar[list[str]] = []
    """What the journal keeps of an unchanged row, beside its key."""
    defaults: ClassVar[Mapping[str, pl.Expr]] = {}
    """What a tenant gives back for a value that it was not sent."""

    def __init__(self, ctx: SinkContext, past: Past, staged: Staged, properties: Sequence[Property] = ()) -> None:
        super().__init__(ctx, past, staged, properties)
        self.tables[NEW] = staged.rows
        self._repeated = Spool(ctx)
        """Unchanged rows that are sent all the same."""
        self._sort(staged.rows.empty_frame)
        for batch in staged.rows.batches(_ROWS_A_BATCH):
            found = self._look_up(batch)
            cancels = batch.select(pl.col(IS_CANCEL).any()).collect().item()
            if found.height or cancels:
                staged.rows.drop(self._sort(batch.collect(), found))

    @classmethod
    @abstractmethod
    def read(cls, book: BookReader, rows: pl.LazyFrame, entry: Entry) -> pl.DataFrame:
        """What the book has under these rows' keys, in the same columns."""

    def _look_up(self, rows: pl.LazyFrame) -> pl.DataFrame:
        return self.read(self.ctx.book, rows, self.entry)

    @classmethod
    def is_kept(cls, name: str) -> bool:
        """Whether the book keeps this value when it is not sent one."""
        return "/" in name

    def _is_always_sent(self, rows: pl.DataFrame) -> pl.Expr:
        return pl.col(IS_CANCEL)

    @classmethod
    def compared(cls, rows: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
        """The rows, with what the book has as `BEFORE` columns, whether it `EXISTS`, and what `DIFFERS`."""
        old = found.rename({name: BEFORE + name for name in found.columns if name not in cls.unit})
        old = old.with_columns(pl.lit(True).alias(EXISTS))
        both = rows.join(old, on=cls.unit, how="left", nulls_equal=True, maintain_order="left")
        names = [name for name in dict.fromkeys([*found.columns, *own_values(rows)]) if name not in cls.unit]
        tests = {name: cls._differs(both, name) for name in names if not name.endswith((FROM, UNTIL))}
        flags = both.select(**tests)
        differing = [pl.when(flags[name]).then(pl.lit(name)) for name in tests if flags[name].any()]
        differs = pl.concat_str(differing, separator="\n", ignore_nulls=True) if differing else pl.lit("")
        return both.with_columns(differs.alias(DIFFERS), pl.col(EXISTS).fill_null(False))

    @classmethod
    def _differs(cls, both: pl.DataFrame, name: str) -> pl.Expr:
        old, new = (pl.col(one) if one in both else pl.lit(None) for one in (BEFORE + name, name))
        if "/" in name and name in both:
            new = column_as_text(both, name)
        is_erased = old.is_not_null()
        if name in cls.defaults:
            is_erased &= old.ne_missing(cls.defaults[name])
        if cls.is_kept(name):
            # A tenant adds properties of its own, in the scope `default`.
            is_ours = name in both or "/default/" not in name
            is_erased &= pl.col(REPLACES) if REPLACES in both and is_ours else pl.lit(False)
        # With a column of the frame in it, the result has the frame's height even if neither side has this one.
        return pl.when(new.is_null()).then(is_erased).otherwise(new.ne_missing(old)) & pl.col(EXISTS).fill_null(False)

    def add(self, rows: pl.DataFrame) -> None:
        """Plan some more rows. A cancel that finds nothing is left out."""
        rows = with_absent(rows, HIDDEN_COLUMNS).unique(self.unit, keep="first", maintain_order=True)
        rows = rows.join(self.pick(STATED, *self.unit), on=self.unit, how="anti", nulls_equal=True)
        found = self._look_up(rows.lazy())
        rows = rows.join(found, on=self.unit, how="semi", nulls_equal=True)
        self._sort(stacked(self.tables[NEW].empty_frame, rows), found)

    def _sort(self, rows: pl.DataFrame, found: pl.DataFrame | None = None) -> pl.DataFrame:
        """Put each row that is not new in its table. Gives those rows."""
        both = self.compared(rows, self._look_up(rows.lazy()) if found is None else found)
        both = both.filter(pl.col(EXISTS) | pl.col(IS_CANCEL))
        is_revised = pl.col(EXISTS) & (pl.col(IS_CANCEL) | (pl.col(DIFFERS) != ""))
        # A cancel is found again by what it removed.
        known = (
            pl.when(IS_CANCEL).then(BEFORE + name).otherwise(name).alias(name)
            for name in self.noted
            if BEFORE + name in both
        )
        both = both.with_columns(known)
        self.tables[REVISED].add(both.filter(is_revised))
        same = both.select(*own_values(rows), pl.selectors.starts_with("rcf:")).filter(~is_revised)
        kept = pl.selectors.by_name(*_ORIGIN, *self.unit, *self.noted, IS_CANCEL, require_all=False)
        self.tables[UNCHANGED].add(same.select(kept))
        self._repeated.add(same.filter(self._is_always_sent(same)))
        return both.select(ROW)

    def overwriting(self) -> pl.DataFrame:
        """The keys that what a later date did may supersede. A leg that is unchanged takes the others with it."""
        return self.pick(STATED if self.staged.has_legs else CHANGES, *self.unit)

    def with_same_record(self, keys: pl.DataFrame) -> pl.DataFrame:
        """These keys, and those of the other rows that were made from their records, each with a `MESSAGE`."""
        if keys.is_empty():
            return keys
        rows = self.pick(STATED, ID, *self.unit)
        records = rows.join(keys, on=self.unit, nulls_equal=True).drop_nulls(ID).select(ID, MESSAGE)
        others = rows.filter(among(records, ID)).join(records, on=ID).drop(ID)
        return stacked(keys, others).unique(self.unit, keep="first", maintain_order=True)

    def fail(self, keys: pl.DataFrame) -> None:
        """Fail unchanged rows, such as cancels that found nothing."""
        self._repeated.take(keys, self.unit)
        self.record("failed", self.tables[UNCHANGED].take(keys, self.unit))

    def _take(self, kind: Kind, keys: pl.DataFrame) -> dict[str, pl.DataFrame]:
        taken = {table: self.tables[table].take(keys, self.unit) for table in CHANGES}
        for rows in taken.values():
            self.record(kind, rows)
        return taken

    def _describe(self) -> None:
        if self.dated_by:
            self.entry.days = days_of(self.pick(STATED, self.dated_by).to_series())

    def _count_unchanged(self) -> int:
        """A cancel that found nothing is not counted at all."""
        return int((~self.tables[UNCHANGED].pick(None, IS_CANCEL).to_series()).sum())

    def _unsent(self) -> Iterator[Answer]:
        sent = self._repeated.pick(None, *self.unit)
        for rows in self.tables[UNCHANGED]:
            yield Answer("accepted", rows.join(sent, on=self.unit, how="anti") if sent.height else rows)

    def _to_send(self) -> Iterator[pl.DataFrame]:
        yield from self.tables[NEW]
        for spool in (self.tables[REVISED], self._repeated):
            yield from (rows.drop(pl.selectors.starts_with(BEFORE)) for rows in spool)

    def _pretend(self) -> Iterator[Answer]:
        yield from self._unsent()
        yield from (Answer("accepted", rows) for rows in self._to_send())

    @classmethod
    def is_in_book(cls, book: BookReader, rows: pl.DataFrame, entry: Entry) -> pl.Series:
        """For each row, whether the book is as writing it would leave it."""
        rows = rows.drop(pl.selectors.starts_with(BEFORE), EXISTS, DIFFERS, strict=False)
        both = cls.compared(rows, cls.read(book, rows.lazy(), entry))
        is_there = pl.when(IS_CANCEL).then(~pl.col(EXISTS)).otherwise(pl.col(EXISTS) & (pl.col(DIFFERS) == ""))
        return both.select(is_there).to_series()

    @classmethod
    def reversed(cls, changes: pl.DataFrame) -> pl.DataFrame:
        """Rows that would put the book back as it was before these changes from the journal."""
        is_new = pl.col(TABLE).str.ends_with(NEW)
        noted = [name for name in cls.noted if name in own_values(changes)]
        removals = changes.filter(is_new).select(*cls.unit, *noted, pl.lit(True).alias(IS_CANCEL))
        restored = as_it_was(changes.filter(~is_new), cls.unit).with_columns(pl.lit(False).alias(IS_CANCEL))
        rows = changes.select(cls.unit).join(
            stacked(removals, restored), on=cls.unit, nulls_equal=True, maintain_order="left"
        )
        return rows.with_columns(pl.lit(True).alias(REPLACES))

    @classmethod
    def as_left(cls, changes: pl.DataFrame) -> pl.DataFrame:
        """All that the book had under each key once these changes from the journal were written."""
        kept = [name for name in as_it_was(changes, []).columns if cls.is_kept(name)]
        rows = with_absent(changes, dict.fromkeys(kept, TEXT) | {REPLACES: pl.Boolean()})
        keeps = ~pl.col(REPLACES).fill_null(False)
        values = (column_as_text(rows, name).fill_null(pl.when(keeps).then(BEFORE + name)).alias(name) for name in kept)
        return rows.with_columns(*values, pl.lit(True).alias(REPLACES))

    @classmethod
    def settle(cls, book: BookReader, journal: Journal, entry: Entry) -> None:
        rows, unwritten = journal.read([entry], CHANGES), []
        for batch in rows.iter_slices(_ROWS_A_BATCH) if rows is not None else ():
            unwritten.append(batch.filter(~cls.is_in_book(book, batch, entry)).select(cls.unit))
        finish(journal, entry, stacked(*unwritten) if unwritten else None, {})
