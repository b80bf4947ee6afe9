"""The plan for transactions."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import polars as pl

from airflow_rcf.books.model import BUNDLE, TRANSACTION_KEY, Answer
from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.rows import TRANSACTION_COLUMNS, column_as_text, with_absent
from airflow_rcf.flows.spool import Spool
from airflow_rcf.plans.columns import BEFORE, IS_CANCEL, NEW, REPLACES, REVISED, STATED, as_it_was, own_values
from airflow_rcf.plans.frames import stacked
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.records.columns import FILE, IS_SET_ASIDE
from airflow_rcf.runs.entry import Entry
from airflow_rcf.settings.errors import plural


class TransactionPlan(KeyedPlan):
    unit: ClassVar = list(TRANSACTION_KEY)
    telling = "transaction_id"
    dated_by = "transaction_date"
    noted: ClassVar = ["luid", "transaction_date", BUNDLE]
    defaults: ClassVar = {
        "price": pl.lit(0),
        "amount": pl.lit(0),
        "price_type": pl.lit("Price"),
        "transaction_currency": pl.col(BEFORE + "currency"),
        "exchange_rate": pl.lit(1),
        "source": pl.lit("default"),
    }

    dropped: pl.DataFrame | None = None
    """The keys that a resend no longer has."""

    @cached_property
    def mentions(self) -> pl.DataFrame:
        """The key and file of every row of the delivery, whatever became of it."""
        columns, staged = [*self.unit, "transaction_date", FILE, IS_CANCEL], self.staged
        left_out = staged.left_out.pick(~IS_SET_ASIDE, *columns) if len(staged.left_out) else None
        return stacked(staged.rows.ever(*columns), left_out)

    def unmentioned(self, keys: pl.DataFrame) -> pl.DataFrame:
        """The keys that are not in the delivery. A file that lingers is no part of it for a key's newer `FILE`."""
        rank, newest = self.ctx.input.file_rank(), len(self.ctx.input.files)
        reach = pl.when(pl.col(FILE).is_in(self.past.lingering)).then(rank).otherwise(newest)
        said = self.mentions.join(keys, on=self.unit, how="semi").group_by(self.unit).agg(reach=reach.max())
        keys = keys.join(said, on=self.unit, how="left", maintain_order="left")
        return keys.filter((pl.col("reach") < rank).fill_null(True)).drop("reach")

    @classmethod
    def read(cls, book: BookReader, rows: pl.LazyFrame, entry: Entry) -> pl.DataFrame:
        sought = rows.select(*TRANSACTION_KEY, "transaction_date").collect()
        return book.find_transactions(sought) if sought.height else pl.DataFrame(schema=TRANSACTION_COLUMNS)

    def cancel(self, rows: pl.DataFrame) -> None:
        """Plan the cancels of these keys too, where the book has them."""
        if rows.height:
            rows = with_absent(rows, {"transaction_date": TRANSACTION_COLUMNS["transaction_date"]})
            self.add(rows.with_columns(pl.lit(True).alias(IS_CANCEL)))

    def pass_over(self, keys: pl.DataFrame) -> pl.DataFrame:
        """Skip rows, even unchanged ones, and give them."""
        taken = stacked(*(self.tables[table].take(keys, self.unit) for table in STATED))
        self.record("skipped", taken)
        return taken

    def withdraw(self, keys: pl.DataFrame) -> None:
        """Turn rows into cancels from another `FILE`. One that finds nothing is noted, so that the row stays out."""
        files = keys.select(*self.unit, FILE)
        taken = self.pass_over(keys.drop(FILE))
        cancels = taken.select(*self.unit, "transaction_date", pl.lit(True).alias(IS_CANCEL)).join(files, on=self.unit)
        self._sort(stacked(self.tables[NEW].empty_frame, cancels))

    def _describe(self) -> None:
        super()._describe()
        self.entry.has_legs = self.staged.has_legs

    def _send(self) -> Iterator[Answer]:
        """Cancels go first: once a moved trade was in its new portfolio, a retry would not know to cancel the old."""
        book, revised = self.ctx.book, self.tables[REVISED]
        yield from self._unsent()
        cancels = stacked(revised.pick(pl.col(IS_CANCEL)), self._repeated.pick())
        if cancels.height:
            yield from book.cancel_transactions(cancels.drop(pl.selectors.starts_with(BEFORE)))
        upserts = _Upserts(self.tables[NEW], revised)
        if upserts.replacing.height:
            yield from book.restore_transactions(_with_text_properties(upserts.replacing))
        if len(upserts):
            for answer in book.upsert_transactions(upserts, self.entry.properties):
                if answer.verdict == "refused" and answer.rows.height:
                    self._put_back(answer.rows)
                yield answer

    def _put_back(self, refused: pl.DataFrame) -> None:
        """LUSID takes an amendment whose instrument it cannot find, so refusing one means cancelling it."""
        amended = self.tables[REVISED].pick(~pl.col(IS_CANCEL)).join(refused, on=self.unit, how="semi")
        old = as_it_was(amended, self.unit)
        lost = old.join(self._look_up(old.lazy()), on=self.unit, how="anti")
        if lost.height:
            list(self.ctx.book.restore_transactions(lost))

    def _summary(self, counts: dict[str, int]) -> str | None:
        sentences = []
        if counts["removed"]:
            sentences.append(f"Cancelled {plural(counts['removed'], 'transaction')}.")
        if counts["new"] + counts["changed"]:
            sentences.append(f"Wrote {plural(counts['new'] + counts['changed'], 'transaction')}.")
        return " ".join(sentences)


class _Upserts:
    """The rows to create or amend, which a book may go through more than once."""

    def __init__(self, new: Spool, revised: Spool) -> None:
        self._spools = new, revised
        self._is_plain = ~pl.col(IS_CANCEL) & ~pl.col(REPLACES).fill_null(False)
        self.replacing = stacked(*(spool.pick(~pl.col(IS_CANCEL) & pl.col(REPLACES)) for spool in self._spools))
        """Those that must also lose the properties that they leave out."""

    def __len__(self) -> int:
        return sum(spool.pick(self._is_plain, IS_CANCEL).height for spool in self._spools)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for spool in self._spools:
            for rows in spool:
                rows = rows.drop(pl.selectors.starts_with(BEFORE)).filter(self._is_plain)
                if rows.height:
                    yield rows


def _with_text_properties(rows: pl.DataFrame) -> pl.DataFrame:
    rows = with_absent(rows.drop(pl.selectors.starts_with(BEFORE)), TRANSACTION_COLUMNS)
    return rows.with_columns(column_as_text(rows, name) for name in own_values(rows) if "/" in name)
