"""The plan for quotes."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import polars as pl

from airflow_rcf.books.model import QUOTE_KEY, Answer
from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.rows import TEXT
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.plans.columns import IS_CANCEL
from airflow_rcf.plans.frames import stacked
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.runs.entry import Entry

_VALUES: dict[str, pl.DataType] = {
    "quoted_at": pl.Datetime("us", "UTC"),
    "value": NUMBER,
    "currency": TEXT,
    "scale_factor": NUMBER,
}


class QuotePlan(KeyedPlan):
    unit: ClassVar = list(QUOTE_KEY)
    telling = "instrument_id"
    dated_by = "effective_at"
    defaults: ClassVar = {"scale_factor": pl.lit(1)}

    @classmethod
    def read(cls, book: BookReader, rows: pl.LazyFrame, entry: Entry) -> pl.DataFrame:
        return _at_that_instant(latest_quotes(book, rows.select(QUOTE_KEY).collect()))

    @cached_property
    def latest(self) -> list[pl.DataFrame]:
        """For each key, the book's latest quote at or before it. The book gives that when asked for the key."""
        return []

    def _look_up(self, rows: pl.LazyFrame) -> pl.DataFrame:
        self.latest.append(latest_quotes(self.ctx.book, rows.select(QUOTE_KEY).collect()))
        return _at_that_instant(self.latest[-1])

    def _send(self) -> Iterator[Answer]:
        yield from self._unsent()
        rows = stacked(self._repeated.empty_frame, *self._to_send())
        removed, written = rows.filter(IS_CANCEL), rows.filter(~pl.col(IS_CANCEL))
        if removed.height:
            yield from self.ctx.book.delete_quotes(removed)
        if written.height:
            yield from self.ctx.book.upsert_quotes(written)

    def _summary(self, counts: dict[str, int]) -> str | None:
        count = counts["new"] + counts["changed"] + counts["removed"]
        return f"Quotes written: {count:,}." if count else None


def latest_quotes(book: BookReader, keys: pl.DataFrame) -> pl.DataFrame:
    return book.latest_quotes(keys) if keys.height else keys.hstack(pl.DataFrame(schema=_VALUES))


def _at_that_instant(latest: pl.DataFrame) -> pl.DataFrame:
    return latest.filter(pl.col("quoted_at") == pl.col("effective_at")).drop("quoted_at")
