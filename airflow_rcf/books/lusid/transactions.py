"""Writing, restoring and cancelling transactions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from threading import Lock

import polars as pl

from airflow_rcf.books.limits import LUID
from airflow_rcf.books.lusid.bodies import If, Template, prepare
from airflow_rcf.books.lusid.filters import id_lists
from airflow_rcf.books.lusid.properties import as_defined, as_map, defined
from airflow_rcf.books.lusid.replies import is_pending
from airflow_rcf.books.lusid.sending import ATOMIC, PARTIAL, Job, Reply, Upsert, refused, together
from airflow_rcf.books.lusid.transaction_search import TRANSACTIONS, pages
from airflow_rcf.books.model import BUNDLE, MESSAGE, Answer, Batches, Property
from airflow_rcf.books.rows import in_larger_batches, nothing_to_cancel, property_columns, told
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route

INSTRUMENT = {f"Instrument/default/{LUID}": pl.col("luid")}
_MOST_WRITTEN = 10_000
_CELLS_AT_A_TIME = 6_500_000
_ROW = "rcf:row"


def upsert(tenant: Tenant, batches: Batches, properties: Sequence[Property]) -> Iterator[Answer]:
    return _upsert(tenant, batches, defined(tenant, properties), PARTIAL)


def restore(tenant: Tenant, rows: pl.DataFrame) -> Iterator[Answer]:
    properties = as_defined(tenant, rows, property_columns(rows))
    plain = rows.select(~pl.selectors.starts_with("rcf:")).with_row_index(_ROW)
    for answer in _upsert(tenant, [plain], properties, PARTIAL | {"preserveProperties": "false"}):
        own = rows[answer.rows[_ROW]]
        yield replace(answer, rows=own.with_columns(answer.rows[MESSAGE]) if MESSAGE in answer.rows else own)


def _upsert(
    tenant: Tenant, batches: Batches, properties: Sequence[Property], params: dict[str, str]
) -> Iterator[Answer]:
    """`params` go with the transactions that are in no bundle."""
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
                    yield job(path, params, template, rows[own.slice(start, _MOST_WRITTEN)])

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


def _in_turn(turn: Lock, endpoint: Upsert, rows: pl.DataFrame) -> list[Answer]:
    with turn:
        return endpoint.send(rows)


def _by_portfolio(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    return ((path, rows[own]) for path, own in _places(rows).items())


def _places(rows: pl.DataFrame) -> dict[str, pl.Series]:
    """Where each portfolio's rows are, by its path."""
    groups = rows.select("scope", "code").with_row_index().group_by("scope", "code", maintain_order=True).all()
    return {route(TRANSACTIONS, scope, code): own for scope, code, own in zip(*groups, strict=True)}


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
            needs_attention = warning.type == "TransactionTypesNotFound"
            answers.append(Answer("warned", told(meant, f"LUSID warns: {warning}"), needs_attention))
    return [Answer("accepted", kept), *answers]


def _cancel(tenant: Tenant, path: str, ids: list[str]) -> tuple[list[str], list[str]]:
    """Cancels those that are there. Names them, and those of them whose cancellation awaits approval."""

    def present(ids: list[str]) -> list[str]:
        return sorted({one["transactionId"] for page in pages(tenant, path, ids) for one in page})

    staged = []
    found = present(ids)
    for some in id_lists(found):
        try:
            if is_pending(tenant.json("DELETE", path, transactionIds=some)):
                staged += present(some)
        except Refusal:
            # A call that was repeated may have found its work done.
            if present(some):
                raise
    return found, staged
