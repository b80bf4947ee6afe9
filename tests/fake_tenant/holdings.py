"""Adjustments, and the holdings that they and transactions make."""

from dataclasses import dataclass, field
from decimal import Decimal, localcontext

from fake_tenant import portfolios
from fake_tenant.checks import (
    NOW,
    VERSION,
    Problem,
    asked_for,
    check_properties,
    column_as_text,
    instant,
    matching,
    validate,
)
from fake_tenant.portfolios import BASE, TRANSACTION_TYPES, UNKNOWN, portfolio_of, resolve
from fake_tenant.server import route

NEVER = VERSION["effectiveFrom"]


def _currency(tenant, luid, given):
    definition = tenant.instruments.get(luid, {}).get("instrumentDefinition") or {}
    own = luid[4:] if luid.startswith("CCY_") else definition.get("domCcy") or "USD"
    return own if given in (None, "ZZZ") else given


def _identity(tenant, holding):
    keys = sorted((key, one["value"]["labelValue"]) for key, one in holding.get("subHoldingKeys", {}).items())
    return holding["instrumentUid"], tuple(keys), _currency(tenant, holding["instrumentUid"], holding.get("currency"))


def _adjustment(portfolio, at):
    if instant(at) not in portfolio.adjustments:
        raise Problem("There is no adjustment at that instant.", 404, 211, "HoldingsAdjustmentDoesNotExist")
    return portfolio.adjustments[instant(at)]


@route("PUT", BASE + "/holdings", "AdjustHolding")
@route("POST", BASE + "/holdings", "AdjustHolding")
def write_holdings(request, *key):
    """A second call for an instant replaces the first, unless the tenant `merges_adjustments`."""
    tenant, portfolio, holdings = request.tenant, portfolio_of(request, *key), []
    for item in request.json:
        validate("AdjustHoldingRequest", item)
        check_properties(tenant, "Holding", item.get("properties"))
        if check_properties(tenant, "Transaction", item.get("subHoldingKeys")).keys() - set(portfolio.sub_holding_keys):
            raise Problem("A sub-holding key is not registered on the portfolio.", code=190)
        if any(lot["cost"]["currency"] != item.get("currency") for lot in item["taxLots"] if "cost" in lot):
            raise Problem("A lot's cost must be in the holding's currency.")
        if tenant.poison and tenant.poison in str(item):
            raise Problem(f"{tenant.poison} is not allowed.")
        holdings.append(item | {"instrumentUid": resolve(request, portfolio, item)})
        if holdings[-1]["instrumentUid"].startswith("CCY_") and len(item["taxLots"]) > 1:
            raise Problem("A currency cannot have several tax lots.", code=691)
    given = {(_identity(tenant, one), str(one.get("custodianAccountId"))) for one in holdings}
    if len(given) < len(holdings):
        raise Problem("A holding is repeated.", code=191)
    unresolved = [str(one["instrumentIdentifiers"]) for one in holdings if one["instrumentUid"] == UNKNOWN]
    at, method = request.one("effectiveAt"), "PositionToZero" if request.call.startswith("PUT") else "KeepTheSame"
    if tenant.merges_adjustments and method == "KeepTheSame" and (before := portfolio.adjustments.get(instant(at))):
        stated = {identity for identity, _ in given}
        holdings += [one for one in before["adjustments"] if _identity(tenant, one) not in stated]
        method = before["unmatchedHoldingMethod"]
    portfolio.adjustments[instant(at)] = {
        "effectiveAt": column_as_text(at),
        "unmatchedHoldingMethod": method,
        "adjustments": holdings,
        "version": VERSION,
    }
    return {"version": VERSION} | portfolios.warnings(UnresolvedInstruments=unresolved)


@route("DELETE", BASE + "/holdings", "DeletedEntityResponse")
def cancel_holdings(request, *key):
    portfolio_of(request, *key).adjustments.pop(instant(request.one("effectiveAt")), None)
    return {"asAt": NOW}


@route("POST", BASE + "/holdings/$cancelAdjustment", "DeletedEntityResponse")
def cancel_holding(request, *key):
    tenant, portfolio = request.tenant, portfolio_of(request, *key)
    item = validate("CancelSingleHoldingAdjustmentRequest", request.json)
    doomed = _identity(tenant, item | {"instrumentUid": resolve(request, portfolio, item)})
    adjustment = _adjustment(portfolio, request.one("effectiveAt"))
    adjustment["adjustments"] = [one for one in adjustment["adjustments"] if _identity(tenant, one) != doomed]
    return {"asAt": NOW}


@route("GET", BASE + "/holdingsadjustments/{}", "HoldingsAdjustment")
def get_adjustment(request, scope, code, at):
    """What was not given comes back as LUSID spells it."""
    adjustment = _adjustment(portfolio_of(request, scope, code), at)
    undated = {"purchaseDate": NEVER, "settlementDate": NEVER}
    shown = [
        {"currency": "ZZZ"} | one | {"taxLots": [undated | lot for lot in one["taxLots"]]}
        for one in adjustment["adjustments"]
    ]
    return adjustment | {"adjustments": shown}


@dataclass
class Held:
    units: Decimal = Decimal(0)
    cost: Decimal = Decimal(0)
    portfolio_cost: Decimal = Decimal(0)
    properties: dict = field(default_factory=dict)

    def move(self, units, amount):
        """At average cost."""
        closed = min(abs(units), abs(self.units)) if units * self.units < 0 else 0
        if closed:
            self.cost -= round(self.cost * closed / abs(self.units), 2)
            amount = round(amount * (abs(units) - closed) / abs(units), 2)
        self.units, self.cost = self.units + units, self.cost + amount


def _state(tenant, held, adjustment):
    if adjustment["unmatchedHoldingMethod"] == "PositionToZero":
        held.clear()
    held |= {_identity(tenant, one): Held(properties=one.get("properties", {})) for one in adjustment["adjustments"]}
    for one in adjustment["adjustments"]:
        own = held[_identity(tenant, one)]
        for lot in one["taxLots"]:
            own.units += lot["units"]
            own.cost += lot.get("cost", {}).get("amount", 0)
            own.portfolio_cost += lot.get("portfolioCost", 0)


def _trade(tenant, held, portfolio, trade):
    units_sign, cash_sign = (TRANSACTION_TYPES | tenant.transaction_types).get(trade["type"], (0, 0))
    amount, currency = Decimal(trade["totalConsideration"].get("amount", 0)), trade["totalConsideration"]["currency"]
    keys = asked_for(trade["properties"], portfolio.sub_holding_keys)
    sides = (trade["instrumentUid"], units_sign, Decimal(trade["units"])), (f"CCY_{currency}", cash_sign, amount)
    for luid, sign, units in sides:
        is_cash = luid.startswith("CCY_")
        holding = {"instrumentUid": luid, "subHoldingKeys": keys, "currency": None if is_cash else currency}
        own = held.setdefault(_identity(tenant, holding), Held())
        if is_cash:
            own.units, own.cost = own.units + sign * units, own.cost + sign * units
        else:
            own.move(sign * units, sign * amount)


@route("GET", BASE + "/holdings", "VersionedResourceListWithWarningsOfPortfolioHolding")
def get_holdings(request, *key):
    """An adjustment comes after the transactions of its instant."""
    tenant, portfolio, asked = request.tenant, portfolio_of(request, *key), request.query.get("propertyKeys", ())
    matching("(Instrument|Holding|Portfolio|LegalEntity|CustodianAccount)/.+", *asked)
    events = [(instant(one["transactionDate"]), False, one) for one in portfolio.transactions.values()]
    events += [(at, True, one) for at, one in portfolio.adjustments.items()]
    held = {}
    with localcontext(prec=80):
        for at, is_stated, one in sorted(events, key=lambda event: event[:2]):
            if at <= instant(request.one("effectiveAt")):
                _state(tenant, held, one) if is_stated else _trade(tenant, held, portfolio, one)
    values = []
    for (luid, keys, currency), own in held.items():
        labels = dict.fromkeys(portfolio.sub_holding_keys, "<Not Classified>") | dict(keys)
        values.append(
            {"instrumentUid": luid, "holdingType": "P", "units": own.units, "settledUnits": own.units}
            | {"currency": currency, "cost": {"amount": own.cost, "currency": currency}}
            | {"costPortfolioCcy": {"amount": own.portfolio_cost, "currency": "USD"}}
            | {"subHoldingKeys": {key: {"key": key, "value": {"labelValue": one}} for key, one in labels.items()}}
            | {"properties": asked_for(own.properties, asked)}
        )
    return {"version": VERSION, "values": values}
