"""What a tenant's portfolios hold."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

import polars as pl

from airflow_rcf.books.lusid.adjustments import currency_of, keys_of
from airflow_rcf.books.lusid.portfolios import PORTFOLIO, UnlessAbsent
from airflow_rcf.books.lusid.properties import values_of
from airflow_rcf.books.lusid.replies import Json, frame
from airflow_rcf.books.lusid.sending import together
from airflow_rcf.books.model import INSTANT_KEY
from airflow_rcf.books.rows import INSTANT_COLUMNS, TEXT
from airflow_rcf.connectors.lusid_client import Tenant, route
from airflow_rcf.expressions.numbers import NUMBER

_COLUMNS = INSTANT_COLUMNS | {"luid": TEXT, "currency": TEXT}
_SUMS = dict.fromkeys(("units", "cost", "portfolio_cost"), NUMBER)
_DOMAINS = ("Instrument/", "Holding/", "Portfolio/", "LegalEntity/", "CustodianAccount/")
"""LUSID gives a holding properties of these alone. Sub-holding keys come unasked."""


def read(tenant: Tenant, instants: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    asked = [key for key in dict.fromkeys(property_keys) if key.startswith(_DOMAINS)]

    def fetch(scope: str, code: str, instant: datetime) -> list[Json]:
        path, at = route(PORTFOLIO + "/holdings", scope, code), instant.isoformat()
        with UnlessAbsent():
            found = tenant.json("GET", path, effectiveAt=at, propertyKeys=asked)["values"]
            return [{"scope": scope, "code": code, "effective_at": at} | _record(one) for one in found]
        return []

    records = list(together(tenant, (partial(fetch, *row) for row in instants.select(INSTANT_KEY).unique().rows())))
    keys = sorted({key for record in records for key in record["keys"]})
    texts = list(dict.fromkeys([*property_keys, *keys]))
    # LUSID gives settled and unsettled cash as separate holdings.
    held = (
        frame(records, _COLUMNS | _SUMS, texts)
        .group_by(*_COLUMNS, *keys)
        .agg(pl.col(*_SUMS).sum(), *(pl.col(key).drop_nulls().first() for key in texts if key not in keys))
    )
    held = held.filter(pl.col("units") != 0).sort(*INSTANT_KEY, "luid", *keys, "currency")
    return held.select(*_COLUMNS, *_SUMS, *texts)


def _record(holding: Json) -> Json:
    keys = keys_of(holding)
    return {
        "luid": holding["instrumentUid"],
        "currency": currency_of(holding),
        "units": holding["units"],
        "cost": holding["cost"].get("amount"),
        "portfolio_cost": holding["costPortfolioCcy"].get("amount"),
        "keys": keys,
        **values_of(holding.get("properties")),
        **keys,
    }
