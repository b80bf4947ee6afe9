"""What every plan does: give rows up to the rules, record its intent, write, and say what changed."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import polars as pl

from airflow_rcf.books.model import MESSAGE, Answer, Property
from airflow_rcf.books.reader import BookReader
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.spool import Spool
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import CHANGES, HELD, IS_CANCEL, NEW, REVISED, UNCHANGED
from airflow_rcf.plans.frames import stacked
from airflow_rcf.plans.names import InstrumentNames
from airflow_rcf.plans.past import Past
from airflow_rcf.plans.words import first_changes
from airflow_rcf.records.columns import FILE, ID
from airflow_rcf.records.ledger import Kind
from airflow_rcf.runs.entry import UNWRITTEN, Done, Entry
from airflow_rcf.runs.journal import Journal
from airflow_rcf.store.path import StorePath

_KINDS: dict[str, Kind] = {"accepted": "loaded", "refused": "failed", "pending": "pending", "warned": "warning"}


class Plan(ABC):
    """A sink's rows, sorted into tables by comparing them with the book. Make it under the journal's lock."""

    unit: ClassVar[list[str]]
    """The columns that name what the book takes or refuses as one."""

    sent_tables: ClassVar[Sequence[str]] = CHANGES
    is_sent: ClassVar[pl.Expr] = pl.lit(True)
    """The tables of what is written, and which of their rows are."""

    def __init__(self, ctx: SinkContext, past: Past, staged: Staged, properties: Sequence[Property] = ()) -> None:
        self.ctx, self.past, self.staged, self.entry = ctx, past, staged, past.now
        self.entry.properties = list(properties)
        self.tables = {NEW: Spool(ctx), REVISED: Spool(ctx), UNCHANGED: Spool(ctx)}
        self.names = InstrumentNames(ctx.book, self.entry.instrument_scopes)
        self.followers: pl.DataFrame | None = None
        """Records that are not written themselves, and share the fate of the row that has their `unit`."""
        self._held: dict[str, Spool] = {}

    def pick(self, tables: Iterable[str], *columns: str, where: pl.Expr | None = None) -> pl.DataFrame:
        return stacked(*(self.tables[table].pick(where, *columns) for table in tables))

    @property
    def is_empty(self) -> bool:
        return not any(len(self.tables.get(table, ())) for table in CHANGES)

    # What rules do to it. Each is given key columns, with a `MESSAGE`.

    def hold(self, keys: pl.DataFrame) -> None:
        """Set changes aside until someone approves them."""
        if keys.is_empty():
            return
        for table, rows in self._take("pending", keys).items():
            self._held.setdefault(HELD + table, Spool(self.ctx)).add(rows)
            numbers = set(rows[FILE].unique())
            for file in self.entry.files:
                file.has_holds |= file.number in numbers

    def skip(self, keys: pl.DataFrame) -> None:
        self._take("skipped", keys)

    @abstractmethod
    def _take(self, kind: Kind, keys: pl.DataFrame) -> dict[str, pl.DataFrame]:
        """Remove what has these keys, and enter it in the ledger. Gives what each table lost."""

    # Applying it

    def apply(self) -> None:
        """Record the plan, write it, and report. A dry run stores it with the run, and writes nothing."""
        ctx, entry, journal = self.ctx, self.entry, self.past.journal
        folder = ctx.folder.plan(entry.entity) if ctx.options.is_dry else journal.new_folder()
        self._describe()
        entry.counts = self._counts()
        entry.tables = {name: rows.store(folder / name) for name, rows in self._stored().items() if len(rows)}
        if ctx.options.is_dry:
            self._enter(self._pretend())
        else:
            journal.append(entry)
            self._write(folder)
        self._report()

    def _write(self, folder: StorePath) -> None:
        try:
            refused = self._enter(self._send())
        except BaseException:
            self.ctx.wrote(f"Stopped while writing {describe_counts(self.entry)}. Some or all may be in the book.")
            raise
        finish(self.past.journal, self.entry, stacked(*refused) if refused else None, self._learnt(folder))

    def _enter(self, answers: Iterable[Answer]) -> list[pl.DataFrame]:
        """Enter the book's answers in the ledger. Gives the units that it refused."""
        refused = []
        for answer in answers:
            if answer.rows.is_empty():
                continue
            self.record(_KINDS[answer.verdict], answer.rows)
            if answer.verdict == "refused":
                refused.append(answer.rows.select(self.unit))
            if answer.needs_attention:
                self.ctx.attention(answer.rows[MESSAGE][0])
        return refused

    def record(self, kind: Kind, rows: pl.DataFrame) -> None:
        """Enter in the ledger what became of some rows. A change that a rule or a remedy made has no record."""
        if rows.is_empty():
            return
        if self.followers is not None:
            verdicts = rows.select(pl.selectors.by_name(*self.unit, MESSAGE, require_all=False))
            following = self.followers.join(verdicts, on=self.unit, nulls_equal=True)
            self.ctx.ledger.add(kind, following, None if kind == "loaded" else pl.col(MESSAGE))
        if rows[ID].has_nulls():
            if kind == "failed":
                for message in rows.filter(pl.col(ID).is_null())[MESSAGE].unique(maintain_order=True).head(10):
                    self.ctx.error(f"The book refused a change: {message}")
            rows = rows.drop_nulls(ID)
        self.ctx.ledger.add(kind, rows, None if kind == "loaded" else pl.col(MESSAGE))

    def _counts(self) -> dict[str, int]:
        revised = self.tables[REVISED]
        removed = int(revised.pick(None, IS_CANCEL)[IS_CANCEL].sum())
        counts = {"new": len(self.tables[NEW]), "changed": len(revised) - removed, "removed": removed}
        return counts | {"unchanged": self._count_unchanged()}

    def _count_unchanged(self) -> int:
        return len(self.tables[UNCHANGED])

    def _stored(self) -> dict[str, Spool]:
        return self.tables | self._held

    def _report(self) -> None:
        """What the step's earlier attempts wrote is unchanged by now, but it is still this run that changed it."""
        counts = Counter(self.entry.counts)
        for earlier in self.past.retried if "unchanged" in counts else ():
            counts.update({kind: earlier.counts[kind] for kind in ("new", "changed", "removed")})
            counts["unchanged"] = max(counts["unchanged"] - earlier.counts["new"] - earlier.counts["changed"], 0)
        held = sum(len(self._held[HELD + table]) for table in CHANGES if HELD + table in self._held)
        words = first_changes(self.past.journal, self.past.retried, self.entry, self.names)
        self.ctx.changed(self.entry.entity, counts, words, max(held, 1) if self._held else 0)
        if summary := self._summary(counts):
            self.ctx.wrote(summary)

    @abstractmethod
    def _describe(self) -> None:
        """Fill in what lets a reader of the journal pass over the entry."""

    @abstractmethod
    def _send(self) -> Iterator[Answer]:
        """Write to the book. Every row is answered, whether or not it had to be sent."""

    @abstractmethod
    def _pretend(self) -> Iterator[Answer]:
        """The answers of a book that takes everything."""

    def _learnt(self, folder: StorePath) -> dict[str, list[str]]:
        """Tables that could be made only once the book had answered."""
        return {}

    @abstractmethod
    def _summary(self, counts: dict[str, int]) -> str | None: ...

    @classmethod
    @abstractmethod
    def settle(cls, book: BookReader, journal: Journal, entry: Entry) -> None:
        """Finish the entry of a step that died, by asking the book which of its changes it has."""


def finish(journal: Journal, entry: Entry, unwritten: pl.DataFrame | None, learnt: dict[str, list[str]]) -> None:
    """Say in the journal that an entry is done, but for the `unwritten` units."""
    counts, tables = dict(entry.counts), dict(learnt)
    if unwritten is not None and unwritten.height:
        part = journal.new_folder() / f"{UNWRITTEN}.parquet"
        part.write_frame(unwritten.unique(), is_durable=True)
        tables[UNWRITTEN] = [part.key]
        for table in CHANGES:
            rows = journal.read([entry], [table], [*unwritten.columns, IS_CANCEL])
            if rows is not None:
                lost = rows.join(unwritten, on=unwritten.columns, how="semi", nulls_equal=True)
                removals = int(lost[IS_CANCEL].sum()) if table == REVISED else 0
                kind = "changed" if table == REVISED else next(iter(counts))
                counts[kind] -= lost.height - removals
                counts |= {"removed": counts["removed"] - removals} if removals else {}
    journal.append(Done(number=entry.number, counts=counts, tables=tables))


def describe_counts(entry: Entry) -> str:
    """Such as `transactions (2 new, 1 changed)`."""
    counts = ", ".join(f"{count:,} {kind}" for kind, count in entry.counts.items() if count)
    return f"{entry.entity} ({counts or 'no changes'})"
