"""Writing, cancelling and reading transactions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from threading import Lock

import polars as pl

from airflow_rcf.books.limits import ID_CHARACTERS, LUID
from airflow_rcf.books.lusid.bodies import If, Template, prepare
from airflow_rcf.books.lusid.properties import as_map, defined, values_of
from airflow_rcf.books.lusid.replies import Json, frame, is_pending
from airflow_rcf.books.lusid.sending import ATOMIC, PARTIAL, Job, Reply, Upsert, refused, together
from airflow_rcf.books.model import BUNDLE, TRANSACTION_KEY, Answer, Batches, Property
from airflow_rcf.books.rows import TRANSACTION_COLUMNS, in_larger_batches, nothing_to_cancel, told
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route

INSTRUMENT = {f"Instrument/default/{LUID}": pl.col("luid")}
_PATH = "/api/api/transactionportfolios/{}/{}/transactions"
_MOST_WRITTEN = 10_000
_CELLS_AT_A_TIME = 6_500_000
_LONGEST_ID_LIST = 480
"""A filter may have 512 characters."""
_MOST_FILTERS = 40
"""Past this many calls, listing the whole portfolio is likely to be quicker."""


def upsert(tenant: Tenant, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
    properties = defined(tenant, properties)
    # One portfolio takes one call at a time, as it does from FINBOURNE's own loader.
    turns: defaultdict[str, Lock] = defaultdict(Lock)
    bundled: list[pl.DataFrame] = []

    def job(path: str, mode: dict[str, str], template: Template, rows: pl.DataFrame) -> Job[Answer]:
        endpoint = Upsert(tenant, f"{path}/$batchUpsert", template, _MOST_WRITTEN, mode, partial(_review, tenant, path))
        return partial(_in_turn, turns[path], endpoint, rows)

    def singles(rows: pl.DataFrame) -> Iterator[Job[Answer]]:
        """A call's rows are gathered when its turn comes, so that there is never a second copy of them all."""
        if BUNDLE in rows and rows[BUNDLE].count():
            bundled.append(rows.drop_nulls(BUNDLE))
            rows = rows.filter(pl.col(BUNDLE).is_null())
        template, rows = prepare(_template(rows, properties), rows)
        places = _places(rows)
        for start in range(0, max(map(len, places.values()), default=0), _MOST_WRITTEN):
            for path, own in places.items():
                if start < len(own):
                    yield job(path, PARTIAL, template, rows[own.slice(start, _MOST_WRITTEN)])

    def jobs() -> Iterator[Job[Answer]]:
        yield from chain.from_iterable(map(singles, in_larger_batches(batches, _CELLS_AT_A_TIME)))
        if not bundled:
            return
        for path, own in _by_portfolio(pl.concat(bundled, how="diagonal")):
            # Half the cap leaves room for the rest of a batch's last bundle.
            for _, batch in own.group_by(pl.col(BUNDLE).rank("min") // (_MOST_WRITTEN // 2), maintain_order=True):
                yield job(path, ATOMIC, _template(batch, properties), batch)

    return together(tenant, jobs())


def cancel(tenant: Tenant, rows: pl.DataFrame) -> Iterator[Answer]:
    def send(path: str, own: pl.DataFrame) -> list[Answer]:
        try:
            present, staged = _cancel(tenant, path, own["transaction_id"].unique().to_list())
        except Refusal as refusal:
            return [refused(own, refusal)]
        is_staged = pl.col("transaction_id").is_in(staged)
        return [
            nothing_to_cancel(own.filter(~pl.col("transaction_id").is_in(present))),
            Answer("accepted", own.filter(~is_staged)),
            Answer("pending", told(own.filter(is_staged), "LUSID staged its cancellation for approval.")),
        ]

    return together(tenant, (partial(send, *pair) for pair in _by_portfolio(rows)))


def read(tenant: Tenant, sought: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    def fetch(path: str, own: pl.DataFrame) -> list[pl.DataFrame]:
        ids = own["transaction_id"].drop_nulls().unique().to_list() if "transaction_id" in own else None
        portfolio = own.select("scope", "code").row(0, named=True)
        try:
            pages = _pages(tenant, path, ids)
            return [
                frame((portfolio | _record(one) for one in page), TRANSACTION_COLUMNS, property_keys) for page in pages
            ]
        except Refusal as refusal:
            if refusal.status != 404:
                raise
            return []

    found = together(tenant, (partial(fetch, *pair) for pair in _by_portfolio(sought)))
    rows = pl.concat([frame([], TRANSACTION_COLUMNS, property_keys), *found]).unique(TRANSACTION_KEY)
    return rows.sort("scope", "code", "transaction_date", "transaction_id")


def _in_turn(turn: Lock, endpoint: Upsert, rows: pl.DataFrame) -> list[Answer]:
    with turn:
        return endpoint.send(rows)


def _by_portfolio(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    return ((path, rows[own]) for path, own in _places(rows).items())


def _places(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """Where each portfolio's rows are, by its path."""
    groups = rows.select("scope", "code").with_row_index().group_by("scope", "code", maintain_order=True).all()
    return {route(_PATH, scope, code): own for scope, code, own in zip(*groups, strict=True)}


def _template(rows: pl.DataFrame, properties: Sequence[Property]) -> Template:
    return {
        "transactionId": pl.col("transaction_id"),
        "type": pl.col("type"),
        "instrumentIdentifiers": INSTRUMENT,
        "transactionDate": pl.col("transaction_date"),
        "settlementDate": pl.col("settlement_date"),
        "units": pl.col("units"),
        "transactionPrice": If("price", {"price": pl.col("price"), "type": pl.col("price_type")}),
        "totalConsideration": {"amount": pl.col("amount"), "currency": pl.col("currency")},
        "transactionCurrency": pl.col("transaction_currency"),
        "exchangeRate": pl.col("exchange_rate"),
        "counterpartyId": pl.col("counterparty_id"),
        "source": pl.col("source"),
        "transactionGroupId": pl.col("group_id"),
        "properties": as_map(rows, properties, dated=False) or None,
    }


def _record(transaction: Json) -> Json:
    price, consideration = transaction.get("transactionPrice") or {}, transaction["totalConsideration"]
    return {
        "transaction_id": transaction["transactionId"],
        "type": transaction["type"],
        "luid": transaction["instrumentUid"],
        "transaction_date": transaction["transactionDate"],
        "settlement_date": transaction["settlementDate"],
        "units": transaction["units"],
        "price": price.get("price"),
        "price_type": price.get("type"),
        "amount": consideration.get("amount"),
        "currency": consideration["currency"],
        "transaction_currency": transaction.get("transactionCurrency"),
        "exchange_rate": transaction.get("exchangeRate"),
        "counterparty_id": transaction.get("counterpartyId"),
        "source": transaction.get("source"),
        "group_id": transaction.get("transactionGroupId"),
        **values_of(transaction.get("properties")),
    }


def _review(tenant: Tenant, path: str, reply: Reply, rows: pl.DataFrame) -> list[Answer]:
    """LUSID books what it cannot resolve to its unknown instrument, and only warns. Those are taken out again."""
    accepted, *answers = reply.answers(rows)
    kept = accepted.rows
    for warning in reply.warnings:
        is_meant = pl.col("transaction_id").is_in(warning.identifiers or [])
        if warning.type == "UnresolvedInstruments" and warning.identifiers:
            if BUNDLE in kept:
                is_meant |= is_meant.any().over(BUNDLE) & pl.col(BUNDLE).is_not_null()
            meant, kept = kept.filter(is_meant), kept.filter(~is_meant)
            _cancel(tenant, path, meant["transaction_id"].to_list())
            why = "It was cancelled: LUSID could not find {}, or another leg's instrument, in the portfolio's scopes."
            answers.append(Answer("refused", told(meant, pl.format(why, "luid"))))
        else:
            meant = kept.filter(is_meant) if warning.identifiers else kept[:1]
            answers.append(Answer("warned", told(meant, f"LUSID warns: {warning}")))
    return [Answer("accepted", kept), *answers]


def _cancel(tenant: Tenant, path: str, ids: list[str]) -> tuple[list[str], list[str]]:
    """Cancels those that are there. Names them, and those of them whose cancellation awaits approval."""

    def present(ids: list[str]) -> list[str]:
        return sorted({one["transactionId"] for page in _pages(tenant, path, ids) for one in page})

    staged = []
    found = present(ids)
    for some in _id_lists(found):
        try:
            if is_pending(tenant.json("DELETE", path, transactionIds=some)):
                staged += present(some)
        except Refusal:
            # A call that was repeated may have found its work done.
            if present(some):
                raise
    return found, staged


def _pages(tenant: Tenant, path: str, ids: list[str] | None) -> Iterator[list[Json]]:
    """The transactions with these ids, or all. A filter ignores case, so its results are checked."""
    sought = set(ids or [])
    lists = _id_lists([id for id in sorted(sought) if re.fullmatch(f"[{ID_CHARACTERS}]+", id)])
    filters = ["transactionId in " + ",".join(f"'{id}'" for id in some) for some in lists]
    reads_all = ids is None or len(filters) > _MOST_FILTERS
    queries: Sequence[str | None] = [None] if reads_all else filters
    for each in queries:
        for page in tenant.pages(path, filter=each, limit=5000):
            yield [one for one in page if ids is None or one["transactionId"] in sought]


def _id_lists(ids: list[str]) -> list[list[str]]:
    """Lists short enough for a URL."""
    lists: list[list[str]] = []
    room = 0
    for id in ids:
        if room < len(id) + 3:
            lists.append([])
            room = _LONGEST_ID_LIST
        lists[-1].append(id)
        room -= len(id) + 3
    return lists
