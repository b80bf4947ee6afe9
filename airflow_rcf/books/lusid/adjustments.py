"""The one adjustment that LUSID keeps for a portfolio and an instant, whether a Set or an Adjust made it."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import polars as pl

from airflow_rcf.books.lusid.portfolios import PORTFOLIO, UnlessAbsent
from airflow_rcf.books.lusid.properties import values_of
from airflow_rcf.books.lusid.replies import Json, frame
from airflow_rcf.books.lusid.sending import Remark, Reply, read_reply, together
from airflow_rcf.books.model import INSTANT_KEY, Mode
from airflow_rcf.books.rows import INSTANT_COLUMNS, LOT_COLUMNS, TEXT
from airflow_rcf.connectors.lusid_client import Tenant, encode, route

_NO_ADJUSTMENT = 211
"""LUSID publishes this error code, and not the status that it comes with."""
_NO_CURRENCY = "ZZZ"
_NAMING = ("instrumentIdentifiers", "subHoldingKeys", "currency", "custodianAccountId")


class Adjustment:
    """The calls that read and change it."""

    def __init__(self, tenant: Tenant, scope: str, code: str, instant: datetime) -> None:
        self._tenant, self._at = tenant, {"effectiveAt": instant.isoformat()}
        self.path = route(PORTFOLIO, scope, code)

    def read(self) -> Json | None:
        with UnlessAbsent(_NO_ADJUSTMENT):
            found: Json = self._tenant.json("GET", self.path + route("/holdingsadjustments/{}", *self._at.values()))
            return found
        return None

    def write(self, mode: Mode, requests: list[str]) -> list[Remark]:
        """Gives LUSID's warnings."""
        method, body = "PUT" if mode == "Set" else "POST", f"[{','.join(requests)}]".encode()
        reply: Reply = self._tenant.read(self._tenant.call(method, f"{self.path}/holdings", body, self._at), read_reply)
        return reply.warnings

    def cancel(self) -> None:
        with UnlessAbsent(_NO_ADJUSTMENT):
            self._tenant.call("DELETE", f"{self.path}/holdings", params=self._at)

    def cancel_holding(self, holding: Json) -> None:
        request = {"currency": _NO_CURRENCY} | {key: holding[key] for key in _NAMING if holding.get(key)}
        with UnlessAbsent(_NO_ADJUSTMENT):
            self._tenant.call("POST", f"{self.path}/holdings/$cancelAdjustment", request, self._at)


def read(tenant: Tenant, instants: pl.DataFrame) -> pl.DataFrame:
    def fetch(scope: str, code: str, instant: datetime) -> list[Json]:
        found = Adjustment(tenant, scope, code, instant).read()
        if found is None:
            return []
        head = {"scope": scope, "code": code, "effective_at": instant.isoformat(), "mode": mode_of(found)}
        lots = [head | lot for holding in found["adjustments"] for lot in lots_of(holding)]
        return lots or ([head] if head["mode"] == "Set" else [])

    records = list(together(tenant, (partial(fetch, *row) for row in instants.select(INSTANT_KEY).unique().rows())))
    return lot_frame(records, INSTANT_COLUMNS | {"mode": TEXT}).sort(INSTANT_KEY, maintain_order=True)


def lot_frame(lots: list[Json], leading: dict[str, pl.DataType]) -> pl.DataFrame:
    used = sorted({name for lot in lots for name, value in lot.items() if "/" in name and value is not None})
    return frame(lots, leading | LOT_COLUMNS, sorted(used, key=lambda name: not name.startswith("Transaction/")))


def lots_of(holding: Json) -> list[Json]:
    properties = {key: text for key, text in values_of(holding.get("properties")).items() if key.startswith("Holding/")}
    shared = {"luid": holding["instrumentUid"], "currency": currency_of(holding), **keys_of(holding), **properties}
    return [shared | _lot(one) for one in holding["taxLots"] or [{"units": 0}]]


def mode_of(adjustment: Json) -> Mode:
    return "Set" if adjustment["unmatchedHoldingMethod"] == "PositionToZero" else "Adjust"


def keys_of(holding: Json) -> dict[str, str]:
    return {key: value for key, value in values_of(holding.get("subHoldingKeys")).items() if value}


def currency_of(holding: Json) -> str | None:
    costs = ((lot.get("cost") or {}).get("currency") for lot in holding.get("taxLots") or [])
    return next((one for one in (holding.get("currency"), *costs) if one and one != _NO_CURRENCY), None)


def requests_for(holdings: Iterable[Json]) -> list[str]:
    """What to send, for holdings that were read to stay as they are."""
    parts = (*_NAMING, "properties", "taxLots")
    return [encode({key: one[key] for key in parts if one.get(key)}).decode() for one in holdings]


def _lot(lot: Json) -> Json:
    cost = lot.get("cost") or {}
    dates = {"purchase_date": lot.get("purchaseDate"), "settlement_date": lot.get("settlementDate")}
    return {
        "units": lot["units"],
        "cost": None if cost.get("currency") == _NO_CURRENCY else cost.get("amount"),
        "portfolio_cost": lot.get("portfolioCost"),
        "price": lot.get("price"),
        **{name: date for name, date in dates.items() if date and not date.startswith("0001-")},
    }
