"""Sending rows in batches, several at a time, and working out what became of each."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import msgspec
import polars as pl

from airflow_rcf.books.lusid.bodies import Template, positions, render_keyed
from airflow_rcf.books.model import BUNDLE, MESSAGE, Answer
from airflow_rcf.books.rows import TEXT, told
from airflow_rcf.connectors.lusid_client import Refusal, Tenant

Item = TypeVar("Item")
Job = Callable[[], list[Item]]

PARTIAL, ATOMIC = {"successMode": "Partial"}, {"successMode": "Atomic"}
_MOST_SPLITS = 200
_UNCHANGED = re.compile("(Instrument|LegalEntity|CustomEntity|Entity)?(Unchanged|NoChanges?)", re.IGNORECASE)


class Remark(msgspec.Struct):
    """Why an item failed, or a warning about some."""

    type: str | None = None
    detail: str | None = None
    description: str | None = None
    identifiers: list[str] | None = None

    def __str__(self) -> str:
        return " ".join(filter(None, [self.detail or self.description, self.type and f"({self.type})"]))


class Reply(msgspec.Struct):
    """Entities stay unparsed, since most calls need only their keys."""

    values: dict[str, msgspec.Raw] | None = None
    staged: dict[str, msgspec.Raw] | None = None
    failed: dict[str, Remark] | None = None
    metadata: dict[str, list[Remark] | None] | None = None

    @property
    def warnings(self) -> list[Remark]:
        return (self.metadata or {}).get("warnings") or []

    def answers(self, rows: pl.DataFrame) -> list[Answer]:
        """Each row was sent under its position."""
        values, staged, failed = self.values or {}, self.staged or {}, self.failed or {}
        if len(values) == len(rows) and not failed and not staged:
            return [Answer("accepted", rows)]
        # LUSID lists what it found unchanged among the failures.
        unchanged = [id for id, why in failed.items() if _UNCHANGED.fullmatch(why.type or "")]
        reasons = {id: f"LUSID refused it: {why}" for id, why in failed.items() if id not in unchanged}
        ids = positions(rows)
        is_staged = ids.is_in(list(staged))
        is_accepted = ids.is_in([*values, *unchanged]) & ~is_staged & ~ids.is_in(list(reasons))
        why = ids.replace_strict(reasons, default="LUSID's reply does not say that it was loaded.", return_dtype=TEXT)
        return [
            Answer("accepted", rows.filter(is_accepted)),
            Answer("pending", told(rows.filter(is_staged), "LUSID staged it for approval.")),
            Answer("refused", rows.with_columns(why.alias(MESSAGE)).filter(~is_accepted & ~is_staged)),
        ]


read_reply = msgspec.json.Decoder(Reply).decode


def refused(rows: pl.DataFrame, refusal: Refusal) -> Answer:
    return Answer("refused", told(rows, f"LUSID refused it ({refusal.status}): {refusal.reason}"))


@dataclass(frozen=True)
class Upsert:
    """An endpoint that takes a map of items, and answers for each."""

    tenant: Tenant
    path: str
    template: Template
    most: int
    params: Mapping[str, Any] = field(default_factory=PARTIAL.copy)
    review: Callable[[Reply, pl.DataFrame], list[Answer]] = Reply.answers

    def all(self, rows: pl.DataFrame) -> Iterator[Answer]:
        return together(self.tenant, (partial(self.send, batch) for batch in rows.iter_slices(self.most)))

    def send(self, rows: pl.DataFrame) -> list[Answer]:
        """One malformed item can have its whole request refused, so such a request is halved until it is found."""
        answers, waiting, splits = [], [rows], 0
        while waiting:
            part = waiting.pop()
            try:
                reply = self._post(part)
            except Refusal as refusal:
                halves = _halves(part) if refusal.status in (400, 413, 422) else []
                if halves[1:] and (splits := splits + 1) <= _MOST_SPLITS:
                    waiting += reversed(halves)
                else:
                    answers.append(refused(part, refusal))
            else:
                answers += self.review(reply, part)
        return answers

    def _post(self, rows: pl.DataFrame) -> Reply:
        sent = self.tenant.call("POST", self.path, render_keyed(self.template, rows), self.params)
        reply: Reply = self.tenant.read(sent, read_reply)
        if reply.failed and self.params == ATOMIC:
            raise Refusal(self.path, 400, str(next(iter(reply.failed.values()))))
        return reply


def _halves(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """A bundle stays whole."""
    rank = (
        rows[BUNDLE].rank("dense")
        if BUNDLE in rows and not rows[BUNDLE].has_nulls()
        else pl.int_range(1, len(rows) + 1, eager=True)
    )
    is_early = rank * 2 <= rank.max()
    return [half for half in (rows.filter(is_early), rows.filter(~is_early)) if len(half)]


def together(tenant: Tenant, jobs: Iterable[Job[Item]]) -> Iterator[Item]:
    """The jobs' results, as they finish. After a fault none is begun, and those under way are heard out."""
    most = tenant.access.concurrency
    running: set[Future[list[Item]]] = set()
    faults: list[BaseException] = []

    def finish(down_to: int) -> Iterator[Item]:
        while len(running) > down_to:
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                running.remove(done)
                if fault := done.exception():
                    faults.append(fault)
                else:
                    yield from done.result()

    with ThreadPoolExecutor(most) as pool:
        try:
            for job in jobs:
                yield from finish(most - 1)
                if faults:
                    break
                running.add(pool.submit(job))
        except Exception as fault:
            faults.append(fault)
        yield from finish(0)
    if faults:
        raise faults[0]
