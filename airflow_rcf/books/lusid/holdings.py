"""Setting, adjusting and replacing holdings."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import polars as pl

from airflow_rcf.books.limits import CURRENCY_PREFIX, LUID, UNKNOWN_INSTRUMENT
from airflow_rcf.books.lusid.adjustments import (
    Adjustment,
    currency_of,
    keys_of,
    lot_frame,
    lots_of,
    mode_of,
    requests_for,
)
from airflow_rcf.books.lusid.bodies import If, Verbatim, render
from airflow_rcf.books.lusid.instruments import Instruments
from airflow_rcf.books.lusid.properties import as_defined, as_map, require_creation
from airflow_rcf.books.lusid.replies import Json
from airflow_rcf.books.lusid.sending import Job, Remark, refused, together
from airflow_rcf.books.lusid.transactions import INSTRUMENT
from airflow_rcf.books.model import INSTANT_KEY, Answer, Batches, Mode, Property
from airflow_rcf.books.rows import LOT_COLUMNS, TEXT, column_as_text, lot_keys, told, with_absent
from airflow_rcf.connectors.lusid_client import Refusal, Tenant
from airflow_rcf.expressions.numbers import NUMBER

_LOT = {
    "units": pl.col("units"),
    "cost": If("cost", {"amount": pl.col("cost"), "currency": pl.col("currency")}),
    "portfolioCost": pl.col("portfolio_cost"),
    "price": pl.col("price"),
    "purchaseDate": pl.col("purchase_date"),
    "settlementDate": pl.col("settlement_date"),
}


class _Name(NamedTuple):
    """What tells one holding of a portfolio from another."""

    luid: str
    keys: frozenset[tuple[str, str]]
    currency: str | None


_Change = Callable[[Adjustment, Json | None, pl.DataFrame], list[Remark]]
"""Given what an adjustment has now, writes some lots to it, and gives LUSID's warnings."""


def replace(tenant: Tenant, rows: pl.DataFrame) -> Iterator[Answer]:
    keys, properties = (as_defined(tenant, rows, names) for names in lot_keys(rows))
    return HoldingsWriter(tenant, keys, properties).replace(rows)


class HoldingsWriter:
    """One call writes a portfolio's holdings for an instant, however many they are: Set zeroes what it leaves out."""

    def __init__(self, tenant: Tenant, keys: Sequence[Property], properties: Sequence[Property]) -> None:
        """Both are as the tenant defines them."""
        self._tenant, self._instruments = tenant, Instruments(tenant)
        self._keys, self._key_properties, self._properties = [key.key for key in keys], keys, properties

    def write(self, mode: Mode, batches: Batches) -> Iterator[Answer]:
        def jobs(rows: pl.DataFrame) -> Iterator[Job[Answer]]:
            for own in rows.partition_by(INSTANT_KEY):
                yield partial(self._send, own, partial(self._write, mode), self._keys)

        return together(self._tenant, chain.from_iterable(map(jobs, batches)))

    def replace(self, rows: pl.DataFrame) -> Iterator[Answer]:
        def job(own: pl.DataFrame) -> Job[Answer]:
            keys = [key for key in self._keys if own[key].count()]
            return partial(self._send, own, partial(self._replace, own["mode"][0]), keys)

        return together(self._tenant, map(job, rows.partition_by(INSTANT_KEY)))

    def _send(self, rows: pl.DataFrame, change: _Change, keys: Sequence[str]) -> list[Answer]:
        lots = with_absent(rows, {"currency": TEXT, "cost": NUMBER}).drop_nulls("luid")
        if lots.filter(pl.col("cost").is_not_null(), pl.col("currency").is_null()).height:
            return [Answer("refused", told(rows, "A holding of this portfolio has a cost with no currency."))]
        adjustment = Adjustment(self._tenant, *rows.select(INSTANT_KEY).row(0))
        try:
            self._register_keys(adjustment.path, keys)
            before = adjustment.read()
            warnings = change(adjustment, before, lots)
            if unresolved := [warning for warning in warnings if "Unresolved" in (warning.type or "")]:
                # An attempt that died before it could undo this left its own write, which is not worth putting back.
                is_spoiled = _has_unknown(before, lots["luid"])
                if before and not is_spoiled:
                    holdings = before["adjustments"]
                    self._overwrite(adjustment, mode_of(before), requests_for(holdings), map(_name, holdings))
                else:
                    adjustment.cancel()
                cancelled = "its holdings for this instant were cancelled"
                undone = cancelled if is_spoiled else "the portfolio was put back as it was"
                why = f"LUSID could not resolve an instrument, so {undone}: {unresolved[0]}"
                return [Answer("refused", told(rows, why))]
        except Refusal as refusal:
            return [refused(rows, refusal)]
        return [Answer("accepted", rows), *(Answer("warned", told(rows[:1], f"LUSID warns: {w}")) for w in warnings)]

    def _write(self, mode: Mode, adjustment: Adjustment, before: Json | None, lots: pl.DataFrame) -> list[Remark]:
        holdings = self._holdings(lots)
        requests = holdings["body"].to_list()
        if mode == "Adjust" and before:
            # LUSID keeps one adjustment for an instant, so what this one does not mention is sent again.
            mode = mode_of(before)
            requests += requests_for(self._unmentioned(before, self._names(holdings)))
        return adjustment.write(mode, requests) if requests or mode == "Set" else []

    def _replace(
        self, mode: Mode | None, adjustment: Adjustment, before: Json | None, lots: pl.DataFrame
    ) -> list[Remark]:
        if mode is None or (mode == "Adjust" and lots.is_empty()):
            if before:
                adjustment.cancel()
            return []
        holdings = self._holdings(lots)
        if not before:
            return adjustment.write(mode, holdings["body"].to_list())
        # A holding that stays goes back as it came, since it may have more than our columns, such as an account.
        names, kept = self._names(holdings), _unchanged(before, lots)
        requests = [body for name, body in zip(names, holdings["body"], strict=True) if name not in kept]
        requests += requests_for(one for one in before["adjustments"] if _name(one) in kept)
        return self._overwrite(adjustment, mode, requests, names)

    def _overwrite(
        self, adjustment: Adjustment, mode: Mode, requests: list[str], names: Iterable[_Name]
    ) -> list[Remark]:
        """LUSID may merge a write into what the instant has, so what is left over is then taken out.

        Writing first means that a kill between the calls loses no holding that should stay.
        """
        warnings = adjustment.write(mode, requests)
        after = adjustment.read()
        if after and mode_of(after) != mode:
            adjustment.cancel()
            return adjustment.write(mode, requests)
        for holding in self._unmentioned(after, names) if after else []:
            adjustment.cancel_holding(holding)
        return warnings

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

    def _names(self, holdings: pl.DataFrame) -> list[_Name]:
        rows = holdings.select("luid", "currency", *(column_as_text(holdings, key) for key in self._keys))
        return [_name_of_lot(row) for row in rows.iter_rows(named=True)]

    def _unmentioned(self, adjustment: Json, names: Iterable[_Name]) -> list[Json]:
        """A holding with no currency is in its instrument's. If that has none either, it is the same as any."""
        mentioned: defaultdict[object, set[str | None]] = defaultdict(set)
        for name in names:
            mentioned[name.luid, name.keys].add(name.currency)
        named = ((one, _name(one)) for one in adjustment["adjustments"])
        others = [(one, name, mentioned[name.luid, name.keys]) for one, name in named]
        others = [(one, name, given) for one, name, given in others if name.currency not in given]
        own = self._currencies([name.luid for _, name, given in others if given and None in {name.currency, *given}])

        def is_same(luid: str, *currencies: str | None) -> bool:
            return len({currency or own.get(luid) for currency in currencies} - {None}) < 2

        return [one for one, name, given in others if not any(is_same(name.luid, name.currency, c) for c in given)]

    def _currencies(self, luids: list[str]) -> dict[str, str | None]:
        cash = {luid: luid.removeprefix(CURRENCY_PREFIX) for luid in luids if luid.startswith(CURRENCY_PREFIX)}
        if not (others := [luid for luid in luids if luid not in cash]):
            return dict(cash)
        found = self._instruments.find("default", LUID, pl.Series(others))
        return dict(found.select("luid", "currency").iter_rows()) | cash

    def _register_keys(self, path: str, keys: Sequence[str]) -> None:
        if not keys:
            return
        registered = self._tenant.json("GET", f"{path}/details").get("subHoldingKeys") or []
        if missing := [key for key in keys if key not in registered]:
            require_creation(self._tenant, f"{missing[0]} is not a sub-holding key of {path.split('/', 4)[-1]}")
            patch = [{"op": "add", "path": "/subHoldingKeys", "value": [*registered, *missing]}]
            self._tenant.call("PATCH", f"{path}/details", patch)


def _name(holding: Json) -> _Name:
    return _Name(holding["instrumentUid"], frozenset(keys_of(holding).items()), currency_of(holding))


def _name_of_lot(lot: Json) -> _Name:
    keys = frozenset((key, value) for key, value in lot.items() if key.startswith("Transaction/") and value)
    return _Name(lot["luid"], keys, lot["currency"])


def _unchanged(before: Json, lots: pl.DataFrame) -> set[_Name]:
    """The holdings that already have exactly their share of these lots."""

    def by_name(rows: pl.DataFrame) -> dict[_Name, list[Json]]:
        found = defaultdict(list)
        for lot in with_absent(rows, LOT_COLUMNS).select(*LOT_COLUMNS, *chain(*lot_keys(rows))).iter_rows(named=True):
            found[_name_of_lot(lot)].append({name: value for name, value in lot.items() if value is not None})
        return found

    old = by_name(lot_frame([lot for holding in before["adjustments"] for lot in lots_of(holding)], {}))
    return {name for name, own in by_name(lots).items() if old.get(name) == own}


def _has_unknown(adjustment: Json | None, luids: pl.Series) -> bool:
    """Whether one of these LUIDs is booked to the unknown instrument."""
    unknown = (one for one in (adjustment or {}).get("adjustments", ()) if one["instrumentUid"] == UNKNOWN_INSTRUMENT)
    return any(luid in luids for one in unknown for luid in one["instrumentIdentifiers"].values())
