"""The plan for entities that are not compared with the book."""

from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar

import polars as pl

from airflow_rcf.books.model import Answer
from airflow_rcf.books.reader import BookReader
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import NEW
from airflow_rcf.plans.past import Past
from airflow_rcf.plans.plan import Plan, finish
from airflow_rcf.records.ledger import Kind
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import Journal

SUBJECT = "rcf:subject"
"""A text that is the same for two rows if writing one replaces the other."""


class CountedPlan(Plan):
    """Every row is sent. The journal keeps what was written, and not what it replaced, so it cannot be undone."""

    unit: ClassVar = [SUBJECT]

    def __init__(
        self, ctx: SinkContext, past: Past, staged: Staged, send: Callable[[pl.DataFrame], Iterable[Answer]]
    ) -> None:
        super().__init__(ctx, past, staged)
        self.tables, self._send_rows = {NEW: staged.rows}, send

    @classmethod
    def of_nothing(cls, ctx: SinkContext, past: Past) -> "CountedPlan":
        """A plan that only adds its entry to the journal."""
        return cls(ctx, past, Staged(ctx), lambda rows: ())

    def _take(self, kind: Kind, keys: pl.DataFrame) -> dict[str, pl.DataFrame]:
        rows = self.tables[NEW].take(keys, self.unit)
        self.record(kind, rows)
        return {NEW: rows}

    def _describe(self) -> None:
        """It has no dates."""

    def _counts(self) -> dict[str, int]:
        return {"written": len(self.tables[NEW])} if len(self.tables[NEW]) else {}

    def _send(self) -> Iterator[Answer]:
        if len(self.tables[NEW]):
            yield from self._send_rows(self.tables[NEW].pick())

    def _pretend(self) -> Iterator[Answer]:
        yield Answer("accepted", self.tables[NEW].pick())

    def _summary(self, counts: dict[str, int]) -> str | None:
        return f"{self.entry.entity.capitalize()} written: {counts['written']:,}." if counts else None

    @classmethod
    def settle(cls, book: BookReader, journal: Journal, entry: Entry) -> None:
        """The book cannot be asked, so they are taken to be written."""
        finish(journal, entry, None, {})
