"""Reading transactions: by id, by date, or all of a portfolio's."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

import polars as pl

from airflow_rcf.books.lusid.filters import id_filters
from airflow_rcf.books.lusid.portfolios import PORTFOLIO, UnlessAbsent
from airflow_rcf.books.lusid.properties import values_of
from airflow_rcf.books.lusid.replies import Json, frame
from airflow_rcf.books.lusid.sending import Job, together
from airflow_rcf.books.model import TRANSACTION_KEY
from airflow_rcf.books.rows import DATED_COLUMNS, TEXT, TRANSACTION_COLUMNS, with_absent
from airflow_rcf.connectors.lusid_client import Tenant, route

TRANSACTIONS = PORTFOLIO + "/transactions"
_LARGEST_PAGE = 5000
_FEW_FILTERS = 3
"""Listing a portfolio around a range of dates takes this many calls at best."""
_MOST_FILTERS = 40
"""Past this many calls, listing the whole portfolio is likely to be quicker."""
_LISTED_IN_A_CALL = 250
"""Listing about this many transactions takes as long as making one more call."""
_MOMENT = timedelta(microseconds=1)

_Span = tuple[datetime | None, datetime | None]


def read(tenant: Tenant, sought: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    def fetch(scope: str, code: str, own: pl.DataFrame) -> list[pl.DataFrame]:
        ids = own["transaction_id"].drop_nulls().to_list() if "transaction_id" in own else None
        with UnlessAbsent():
            return [_frame(scope, code, page) for page in pages(tenant, route(TRANSACTIONS, scope, code), ids)]
        return []

    portfolios = sought.partition_by("scope", "code", as_dict=True).items()
    found = _gathered(together(tenant, (partial(fetch, scope, code, own) for (scope, code), own in portfolios)))
    asked = dict.fromkeys(property_keys, TEXT)
    rows = with_absent(found, asked).select(*TRANSACTION_COLUMNS, *asked)
    return rows.sort("scope", "code", "transaction_date", "transaction_id")


def find(tenant: Tenant, sought: pl.DataFrame) -> pl.DataFrame:
    """Each portfolio is listed for as long as that promises to be quicker than asking for its remaining ids."""
    look_ups: list[Job[pl.DataFrame]] = []

    def look_up(scope: str, code: str, filter: str, ids: set[str]) -> list[pl.DataFrame]:
        with UnlessAbsent():
            listed = tenant.pages(route(TRANSACTIONS, scope, code), filter=filter, limit=_LARGEST_PAGE)
            return [_frame(scope, code, _among(page, ids)) for page in listed]
        return []

    def search(scope: str, code: str, own: pl.DataFrame) -> list[pl.DataFrame]:
        ids = set(own["transaction_id"].drop_nulls())
        found: list[pl.DataFrame] = []
        with UnlessAbsent():
            for page in _listed(tenant, route(TRANSACTIONS, scope, code), ids, _spans(own["transaction_date"])):
                found.append(_frame(scope, code, page))
            look_ups.extend(partial(look_up, scope, code, one, ids) for one in id_filters("transactionId", ids))
        return found

    portfolios = sought.partition_by("scope", "code", as_dict=True).items()
    listed = list(together(tenant, (partial(search, scope, code, own) for (scope, code), own in portfolios)))
    return _gathered([*listed, *together(tenant, look_ups)])


def between(tenant: Tenant, spans: pl.DataFrame) -> pl.DataFrame:
    def fetch(scope: str, code: str, start: datetime, end: datetime) -> list[pl.DataFrame]:
        with UnlessAbsent():
            listed = _pages_in(tenant, route(TRANSACTIONS, scope, code), (start, end), _LARGEST_PAGE)
            return [_frame(scope, code, page).select(*DATED_COLUMNS) for page in listed]
        return []

    jobs = (partial(fetch, *span) for span in spans.select("scope", "code", "start", "end").unique().iter_rows())
    return pl.concat([pl.DataFrame(schema=DATED_COLUMNS), *together(tenant, jobs)]).unique(TRANSACTION_KEY)


def pages(tenant: Tenant, path: str, ids: list[str] | None) -> Iterator[list[Json]]:
    """The transactions with these ids, or all."""
    sought = set(ids or [])
    filters = id_filters("transactionId", sought)
    queries: Sequence[str | None] = [None] if ids is None or len(filters) > _MOST_FILTERS else filters
    for each in queries:
        for page in tenant.pages(path, filter=each, limit=_LARGEST_PAGE):
            yield page if ids is None else _among(page, sought)


def _listed(tenant: Tenant, path: str, ids: set[str], spans: list[_Span]) -> Iterator[list[Json]]:
    """Those of `ids` that listing finds. It leaves in `ids` only those that must still be asked for."""
    filters = len(id_filters("transactionId", ids))
    if filters <= _FEW_FILTERS:
        return
    ids_in_a_filter, spent = len(ids) / filters, 0.0
    for span in spans:
        for page in _pages_in(tenant, path, span, min(filters * _LISTED_IN_A_CALL, _LARGEST_PAGE)):
            found = _among(page, ids)
            ids -= {one["transactionId"] for one in found}
            yield found
            spent += 1 + (len(page) - len(found)) / _LISTED_IN_A_CALL
            if len(ids) / ids_in_a_filter < spent:
                return
    ids.clear()


def _spans(dates: pl.Series) -> list[_Span]:
    """All time, beginning with the part in which the transactions are expected."""
    if not dates.count():
        return [(None, None)]
    first, last = dates.drop_nulls().sort().gather([0, -1])
    return [(first, last), (last + _MOMENT, None), (None, first - _MOMENT)]


def _pages_in(tenant: Tenant, path: str, span: _Span, limit: int) -> Iterator[list[Json]]:
    """LUSID counts tenths of a microsecond, so a span ends with the last tenth of its last one."""
    start, end = span
    until = end and end.isoformat(timespec="microseconds").replace("+", "9+")
    return tenant.pages(path, fromTransactionDate=start and start.isoformat(), toTransactionDate=until, limit=limit)


def _among(page: list[Json], ids: set[str]) -> list[Json]:
    return [one for one in page if one["transactionId"] in ids]


def _gathered(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat([pl.DataFrame(schema=TRANSACTION_COLUMNS), *parts], how="diagonal").unique(TRANSACTION_KEY)
    return rows.select(*TRANSACTION_COLUMNS, *sorted(set(rows.columns) - set(TRANSACTION_COLUMNS)))


def _frame(scope: str, code: str, page: list[Json]) -> pl.DataFrame:
    records = [{"scope": scope, "code": code} | _record(one) for one in page]
    keys = {key for one in records for key, value in one.items() if key.startswith("Transaction/") and value}
    return frame(records, TRANSACTION_COLUMNS, keys)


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
