"""Setting, adjusting and reading holdings."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from itertools import chain

import polars as pl

from airflow_rcf.books.limits import UNKNOWN_INSTRUMENT
from airflow_rcf.books.lusid.bodies import If, Verbatim, render
from airflow_rcf.books.lusid.properties import as_map, defined, require_creation, values_of
from airflow_rcf.books.lusid.replies import Json, frame
from airflow_rcf.books.lusid.sending import Job, Reply, read_reply, refused, together
from airflow_rcf.books.lusid.transactions import INSTRUMENT
from airflow_rcf.books.model import INSTANT_KEY, Answer, Batches, Mode, Property
from airflow_rcf.books.rows import TEXT, column_as_text, told, with_absent
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, encode, route
from airflow_rcf.expressions.dates import INSTANT
from airflow_rcf.expressions.numbers import NUMBER

_PATH = "/api/api/transactionportfolios/{}/{}"
_NO_ADJUSTMENT = 211
"""LUSID publishes this error code, and not the status that it comes with."""
_COLUMNS = {"scope": TEXT, "code": TEXT, "effective_at": INSTANT, "luid": TEXT, "currency": TEXT}
_SUMS = {"units": NUMBER, "cost": NUMBER}
_REQUESTED = ("instrumentIdentifiers", "subHoldingKeys", "properties", "taxLots", "currency", "custodianAccountId")
_LOT = {
    "units": pl.col("units"),
    "cost": If("cost", {"amount": pl.col("cost"), "currency": pl.col("currency")}),
    "portfolioCost": pl.col("portfolio_cost"),
    "price": pl.col("price"),
    "purchaseDate": pl.col("purchase_date"),
    "settlementDate": pl.col("settlement_date"),
}


def read(tenant: Tenant, instants: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    def fetch(scope: str, code: str, instant: datetime) -> list[Json]:
        params = {"effectiveAt": instant.isoformat(), "propertyKeys": list(property_keys)}
        reply = tenant.find(route(_PATH + "/holdings", scope, code), **params) or {"values": []}
        where = {"scope": scope, "code": code, "effective_at": instant.isoformat()}
        return [
            {**where, "luid": one["instrumentUid"], "currency": one.get("currency"), "units": one["units"]}
            | {"cost": one["cost"].get("amount"), "keys": _keys(one), **_keys(one), **values_of(one.get("properties"))}
            for one in reply["values"]
        ]

    records = list(together(tenant, (partial(fetch, *row) for row in instants.select(INSTANT_KEY).unique().rows())))
    keys = sorted({key for record in records for key in record["keys"]})
    # LUSID gives settled and unsettled cash as separate holdings.
    held = (
        frame(records, _COLUMNS | _SUMS, (*property_keys, *keys))
        .group_by(*_COLUMNS, *keys)
        .agg(pl.col(*_SUMS).sum(), *(pl.col(key).first() for key in dict.fromkeys(property_keys)))
    )
    held = held.filter(pl.col("units") != 0).sort(*INSTANT_KEY, "luid", *keys, "currency")
    return held.select(*_COLUMNS, *_SUMS, *dict.fromkeys(property_keys), *keys)


class HoldingsWriter:
    """One call writes a portfolio's holdings for an instant, however many they are: Set zeroes what it leaves out."""

    def __init__(self, tenant: Tenant, mode: Mode, keys: Sequence[str], properties: Sequence[Property]) -> None:
        self._tenant, self._mode, self._keys = tenant, mode, keys
        self._key_properties = defined(tenant, map(Property, keys))
        self._properties = defined(tenant, properties)

    def write(self, batches: Batches) -> Iterator[Answer]:
        return together(self._tenant, chain.from_iterable(map(self._jobs, batches)))

    def _jobs(self, rows: pl.DataFrame) -> Iterator[Job[Answer]]:
        for (scope, code, instant), lots in rows.partition_by(INSTANT_KEY, as_dict=True).items():
            yield partial(self._send, route(_PATH, scope, code), instant.isoformat(), lots)

    def _send(self, path: str, instant: str, rows: pl.DataFrame) -> list[Answer]:
        lots = with_absent(rows, {"currency": TEXT, "cost": NUMBER}).drop_nulls("luid")
        if lots.filter(pl.col("cost").is_not_null(), pl.col("currency").is_null()).height:
            return [Answer("refused", told(rows, "A holding of this portfolio has a cost with no currency."))]
        holdings = self._holdings(lots)
        try:
            self._register_keys(path)
            before = self._adjustment(path, instant)
            mode, bodies = self._mode, holdings["body"].to_list()
            if mode == "Adjust" and before:
                # LUSID keeps one adjustment for an instant, so what this one does not mention is sent again.
                given = set(holdings.select("luid", *(column_as_text(holdings, key) for key in self._keys)).rows())
                mode, bodies = _mode(before), [*bodies, *_requests(self._unmentioned(before, given))]
            warnings = self._put(path, instant, mode, bodies).warnings if bodies or mode == "Set" else []
            if unresolved := [warning for warning in warnings if "Unresolved" in (warning.type or "")]:
                # An attempt that died before it could undo this left its own write, which is not worth putting back.
                if _has_unknown(before, lots["luid"]):
                    self._restore(path, instant, None)
                    undone = "its holdings for this instant were cancelled"
                else:
                    self._restore(path, instant, before)
                    undone = "the portfolio was put back as it was"
                why = f"LUSID could not resolve an instrument, so {undone}: {unresolved[0]}"
                return [Answer("refused", told(rows, why))]
        except Refusal as refusal:
            return [refused(rows, refusal)]
        return [Answer("accepted", rows), *(Answer("warned", told(rows[:1], f"LUSID warns: {w}")) for w in warnings)]

    def _adjustment(self, path: str, instant: str) -> Json | None:
        try:
            found: Json | None = self._tenant.find(path + route("/holdingsadjustments/{}", instant))
        except Refusal as refusal:
            if refusal.code != _NO_ADJUSTMENT:
                raise
            return None
        return found

    def _holdings(self, lots: pl.DataFrame) -> pl.DataFrame:
        """A row for each holding, with its request as `body`. Its properties are those of its first lot."""
        holdings = (
            lots.with_columns(body=render(_LOT, lots))
            .group_by("luid", "currency", *self._keys, maintain_order=True)
            .agg(pl.col("body").str.join(","), *(pl.col(property.key).first() for property in self._properties))
        )
        template = {
            "instrumentIdentifiers": INSTRUMENT,
            "currency": pl.col("currency"),
            "subHoldingKeys": as_map(holdings, self._key_properties, dated=False) or None,
            "properties": as_map(holdings, self._properties, dated=False) or None,
            "taxLots": [Verbatim(pl.col("body"))],
        }
        return holdings.with_columns(body=render(template, holdings))

    def _unmentioned(self, before: Json, given: set[tuple[str | None, ...]]) -> Iterator[Json]:
        for one in before["adjustments"]:
            keys = _keys(one)
            if keys.keys() - set(self._keys) or (one["instrumentUid"], *map(keys.get, self._keys)) not in given:
                yield one

    def _register_keys(self, path: str) -> None:
        if not self._keys:
            return
        registered = self._tenant.json("GET", f"{path}/details").get("subHoldingKeys") or []
        if missing := [key for key in self._keys if key not in registered]:
            require_creation(self._tenant, f"{missing[0]} is not a sub-holding key of {path.split('/', 4)[-1]}")
            patch = [{"op": "add", "path": "/subHoldingKeys", "value": [*registered, *missing]}]
            self._tenant.call("PATCH", f"{path}/details", patch)

    def _put(self, path: str, instant: str, mode: Mode, bodies: list[str]) -> Reply:
        method, body = "PUT" if mode == "Set" else "POST", f"[{','.join(bodies)}]".encode()
        reply: Reply = self._tenant.read(
            self._tenant.call(method, f"{path}/holdings", body, {"effectiveAt": instant}), read_reply
        )
        return reply

    def _restore(self, path: str, instant: str, before: Json | None) -> None:
        if before:
            self._put(path, instant, _mode(before), _requests(before["adjustments"]))
        else:
            self._tenant.call("DELETE", f"{path}/holdings", params={"effectiveAt": instant})


def _has_unknown(adjustment: Json | None, luids: pl.Series) -> bool:
    """Whether one of these LUIDs is booked to the unknown instrument."""
    unknown = (one for one in (adjustment or {}).get("adjustments", ()) if one["instrumentUid"] == UNKNOWN_INSTRUMENT)
    return any(luid in luids for one in unknown for luid in one["instrumentIdentifiers"].values())


def _keys(holding: Json) -> dict[str, str]:
    return {key: value for key, value in values_of(holding.get("subHoldingKeys")).items() if value}


def _mode(adjustment: Json) -> Mode:
    return "Set" if adjustment["unmatchedHoldingMethod"] == "PositionToZero" else "Adjust"


def _requests(adjustments: Iterable[Json]) -> list[str]:
    return [encode({key: one[key] for key in _REQUESTED if one.get(key)}).decode() for one in adjustments]
