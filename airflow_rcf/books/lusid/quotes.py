"""Writing, deleting and finding quotes."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

import polars as pl

from airflow_rcf.books.lusid.bodies import Template, render_keyed
from airflow_rcf.books.lusid.filters import id_filters
from airflow_rcf.books.lusid.replies import Json, frame
from airflow_rcf.books.lusid.sending import Upsert, together
from airflow_rcf.books.model import MESSAGE, QUOTE_KEY, SERIES_KEY, Answer
from airflow_rcf.books.rows import TEXT, quote_keys
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route
from airflow_rcf.expressions.dates import INSTANT
from airflow_rcf.expressions.numbers import NUMBER

_PATH = "/api/api/quotes/{}"
_MOST = 2000
_ANY_AGE = "P200Y"
_FEW_CALLS = 8
_NAMES = {
    "provider": "provider",
    "priceSource": "price_source",
    "instrumentId": "instrument_id",
    "instrumentIdType": "instrument_id_type",
    "quoteType": "quote_type",
    "field": "field",
}
_SERIES = {key: pl.col(name) for key, name in _NAMES.items()}
_ID = {"quoteSeriesId": _SERIES, "effectiveAt": pl.col("effective_at")}
_FOUND = {"quoted_at": INSTANT, "value": NUMBER, "currency": TEXT, "scale_factor": NUMBER}
_COLUMNS = dict.fromkeys(SERIES_KEY, TEXT) | _FOUND


def upsert(tenant: Tenant, rows: pl.DataFrame) -> Iterator[Answer]:
    value = {"value": pl.col("value"), "unit": pl.col("currency")}
    return _send(tenant, _PATH, {"quoteId": _ID, "metricValue": value, "scaleFactor": pl.col("scale_factor")}, rows)


def delete(tenant: Tenant, rows: pl.DataFrame) -> Iterator[Answer]:
    """LUSID does not say how it refuses a quote that is not there, so each that it refuses is looked for."""
    for answer in _send(tenant, _PATH + "/$delete", _ID, rows):
        if answer.verdict != "refused":
            yield answer
            continue
        there = latest(tenant, answer.rows).filter(pl.col("quoted_at") == pl.col("effective_at"))
        keys = quote_keys(answer.rows).join(there, on=QUOTE_KEY, how="left", nulls_equal=True, maintain_order="left")
        yield Answer("accepted", answer.rows.filter(keys["quoted_at"].is_null()).drop(MESSAGE))
        yield Answer("refused", answer.rows.filter(keys["quoted_at"].is_not_null()))


def latest(tenant: Tenant, sought: pl.DataFrame) -> pl.DataFrame:
    sought = quote_keys(sought).unique()
    found = [quote for own in sought.partition_by("scope") for quote in _candidates(tenant, own)]
    quotes = pl.concat([pl.DataFrame(schema=_COLUMNS), *found])
    # An as-of join matches no nulls, so each series goes by a number.
    series = sought.select(SERIES_KEY).unique().with_row_index("series")
    sought, quotes = (rows.join(series, on=SERIES_KEY, nulls_equal=True) for rows in (sought, quotes))
    both = sought.sort("effective_at").join_asof(
        quotes.select("series", *_FOUND).sort("quoted_at"),
        left_on="effective_at",
        right_on="quoted_at",
        by="series",
        check_sortedness=False,
    )
    return both.drop_nulls("quoted_at").select(*QUOTE_KEY, *_FOUND)


def _send(tenant: Tenant, path: str, template: Template, rows: pl.DataFrame) -> Iterator[Answer]:
    for (scope,), own in rows.partition_by("scope", as_dict=True).items():
        yield from Upsert(tenant, route(path, scope), template, _MOST, {}).all(own)


def _candidates(tenant: Tenant, sought: pl.DataFrame) -> list[pl.DataFrame]:
    """Quotes of one scope, among which is the latest for each row.

    A call asks about one instant. Asking about the last answers every row that is newer than its series' quotes.
    """
    last = _get(tenant, sought.with_columns(pl.col("effective_at").max()).unique())
    rest = sought.join(last, on=SERIES_KEY, nulls_equal=True).filter(pl.col("effective_at") < pl.col("quoted_at"))
    filters = id_filters("quoteId.quoteSeriesId.instrumentId", rest["instrument_id"].unique())
    if rest["effective_at"].n_unique() <= len(filters) + _FEW_CALLS:
        return [last, _get(tenant, rest)]
    scope = sought["scope"][0]

    def listed(filter: str) -> list[pl.DataFrame]:
        pages = tenant.pages(route(_PATH, scope), filter=filter, limit=_MOST)
        return [frame((_record(scope, one) for one in page), _COLUMNS) for page in pages]

    try:
        return [last, *together(tenant, (partial(listed, one) for one in filters))]
    except Refusal:
        # LUSID does not publish the fields that this listing can be filtered by.
        return [last, _get(tenant, rest)]


def _get(tenant: Tenant, sought: pl.DataFrame) -> pl.DataFrame:
    def get(scope: str, instant: datetime, rows: pl.DataFrame) -> list[Json]:
        params = {"effectiveAt": instant.isoformat(), "maxAge": _ANY_AGE}
        reply = tenant.json("POST", route(_PATH + "/$get", scope), render_keyed(_SERIES, rows), **params)
        return [_record(scope, one) for one in (reply.get("values") or {}).values()]

    instants = sought.partition_by("scope", "effective_at", as_dict=True).items()
    jobs = (partial(get, scope, at, rows) for (scope, at), own in instants for rows in own.iter_slices(_MOST))
    return frame(together(tenant, jobs), _COLUMNS)


def _record(scope: str, quote: Json) -> Json:
    series, value = quote["quoteId"]["quoteSeriesId"], quote.get("metricValue") or {}
    return {
        "scope": scope,
        **{name: series.get(key) or None for key, name in _NAMES.items()},
        "quoted_at": quote["quoteId"]["effectiveAt"],
        "value": value.get("value"),
        "currency": value.get("unit") or None,
        "scale_factor": quote.get("scaleFactor"),
    }
