"""Portfolios, their groups, their transactions, and cut labels."""

import re
from dataclasses import dataclass, field

from fake_tenant import instruments
from fake_tenant.checks import (
    CODE,
    CURRENCY,
    ID,
    NOW,
    VERSION,
    Problem,
    asked_for,
    check_properties,
    column_as_text,
    instant,
    keyed,
    matching,
    paged,
    validate,
)
from fake_tenant.server import route

BASE = "/api/api/transactionportfolios/{}/{}"
UNKNOWN = "LUID_ZZZZZZZZ"
TRANSACTION_TYPES = {
    "Buy": (1, -1),
    "Sell": (-1, 1),
    "FxBuy": (1, -1),
    "FxSell": (-1, 1),
    "StockIn": (1, 0),
    "StockOut": (-1, 0),
    "StockDividend": (1, 0),
    "FundsIn": (1, 0),
    "FundsOut": (-1, 0),
}
"""Which way each moves its instrument, and cash."""
PRICE_TYPES = "Price|Yield|Spread|CashFlowPerUnit|CleanPrice|DirtyPrice|CdsPrice"


@dataclass
class Portfolio:
    properties: dict = field(default_factory=dict)
    instrument_scopes: tuple = ("default",)
    sub_holding_keys: list = field(default_factory=list)
    transactions: dict = field(default_factory=dict)
    adjustments: dict = field(default_factory=dict)


def plant(tenant, seed):
    """Takes a local book's seed."""
    for one in seed.get("portfolios", []):
        tenant.portfolios[one["scope"], one["code"]] = Portfolio(instruments.labels(tenant, one.get("properties", {})))
    for one in seed.get("portfolioGroups", []):
        tenant.groups[one["scope"], one["code"]] = {"portfolios": one.get("portfolios", [])}
    for one in seed.get("instruments", []):
        definition = one.get("type") and {"instrumentType": one["type"], "domCcy": one.get("currency")}
        facts = one["name"], one["identifiers"], one.get("luid"), one.get("scope", "default"), definition
        instruments.add(tenant, *facts)["properties"] = instruments.labels(tenant, one.get("properties", {}))
    for one in seed.get("transactionTypes", []):
        signs = ({"In": 1, "Out": -1}.get(one.get(side), 0) for side in ("units", "cash"))
        tenant.transaction_types[one["type"]] = tuple(signs)
    for one in seed.get("cutLabels", []):
        clock = dict(zip(("hours", "minutes", "seconds"), map(int, one["time"].split(":")), strict=False))
        tenant.cut_labels[one["code"]] = {"code": one["code"], "cutLocalTime": clock, "timeZone": one["timeZone"]}


def _found(things, key, name):
    if key not in things:
        raise Problem(f"{name} {key} does not exist.", 404, 109, f"{name}NotFound")
    return things[key]


def portfolio_of(request, *key):
    matching(CODE, *key)
    return _found(request.tenant.portfolios, key, "Portfolio")


def resolve(request, portfolio, item):
    [(key, value)] = item["instrumentIdentifiers"].items()
    matching("Instrument/default/LusidInstrumentId", key)
    scope = request.tenant.instruments.get(value, {}).get("scope")
    return value if scope in portfolio.instrument_scopes or re.fullmatch(f"CCY_{CURRENCY}", value) else UNKNOWN


def warnings(**identifiers):
    listed = [
        {"type": type, "description": "See the list.", "identifiers": ids} for type, ids in identifiers.items() if ids
    ]
    return {"metadata": {"warnings": listed}} if listed else {}


@route("GET", "/api/api/systemconfiguration/cutlabels/{}", "CutLabelDefinition")
def get_cut_label(request, code):
    return _found(request.tenant.cut_labels, code, "CutLabel")


@route("GET", "/api/api/portfolios", "ResourceListOfPortfolio")
@route("GET", "/api/api/portfolios/{}", "ResourceListOfPortfolio")
def list_portfolios(request, wanted=None):
    values = [
        {"id": {"scope": scope, "code": code}, "type": "Transaction", "displayName": code, "created": NOW}
        | {"properties": asked_for(portfolio.properties, request.query.get("propertyKeys", ()))}
        for (scope, code), portfolio in request.tenant.portfolios.items()
        if wanted in (None, scope)
    ]
    return paged(request, values, 5000)


@route("POST", "/api/api/portfolios/{}/{}/properties", "PortfolioProperties")
def upsert_portfolio_properties(request, *key):
    portfolio, given = (
        portfolio_of(request, *key),
        {k: validate("ModelProperty", one) for k, one in request.json.items()},
    )
    portfolio.properties |= check_properties(request.tenant, "Portfolio", given)
    return {"properties": given, "version": VERSION}


@route("GET", "/api/api/portfoliogroups/{}/{}", "PortfolioGroup")
def get_group(request, scope, code):
    group = _found(request.tenant.groups, (scope, code), "Group")
    return {"id": {"scope": scope, "code": code}, "displayName": code, **group}


@route("GET", BASE + "/details", "PortfolioDetails")
@route("PATCH", BASE + "/details", "PortfolioDetails")
def details(request, scope, code):
    portfolio = portfolio_of(request, scope, code)
    for operation in request.json if request.call.startswith("PATCH") else []:
        matching("/subHoldingKeys", validate("Operation", operation)["path"])
        portfolio.sub_holding_keys = operation["value"]
    facts = {"originPortfolioId": {"scope": scope, "code": code}, "version": VERSION, "baseCurrency": "USD"}
    return facts | {"subHoldingKeys": portfolio.sub_holding_keys}


def _check_transaction(item):
    validate("TransactionRequest", item)
    matching(ID, item["transactionId"])
    matching(CURRENCY, item["totalConsideration"]["currency"], item.get("transactionCurrency", "USD"))
    matching(PRICE_TYPES, item.get("transactionPrice", {}).get("type", "Price"))
    matching(".{1,256}", *(item[key] for key in ("type", "source", "counterpartyId") if key in item))


@route("POST", BASE + "/transactions/$batchUpsert", "BatchUpsertPortfolioTransactionsResponse")
def upsert_transactions(request, *key):
    tenant, portfolio = request.tenant, portfolio_of(request, *key)
    if len({item["transactionId"] for item in request.json.values()}) < len(request.json):
        raise Problem("A transaction id is repeated.", code=179)

    def needs_approval(item):
        return tenant.needs_approval and tenant.needs_approval in str(item)

    def upsert(item):
        is_kept = (request.one("preserveProperties") or "true").lower() == "true"
        kept = portfolio.transactions.get(item["transactionId"], {}).get("properties", {}) if is_kept else {}
        transaction = item | {name: column_as_text(item[name]) for name in ("transactionDate", "settlementDate")}
        transaction["properties"] = kept | check_properties(tenant, "Transaction", item.get("properties"))
        transaction["instrumentUid"] = resolve(request, portfolio, item)
        if not needs_approval(item):
            portfolio.transactions[item["transactionId"]] = transaction
        return transaction

    before = dict(portfolio.transactions)
    reply = keyed(request, _check_transaction, 10_000, upsert)
    if reply["failed"] and request.one("successMode") == "Atomic":
        portfolio.transactions, reply["values"] = before, {}
    reply["staged"] = {id: reply["values"].pop(id) for id, one in list(reply["values"].items()) if needs_approval(one)}
    made, known = reply["values"].values(), TRANSACTION_TYPES | tenant.transaction_types
    return reply | warnings(
        UnresolvedInstruments=[one["transactionId"] for one in made if one["instrumentUid"] == UNKNOWN],
        TransactionTypesNotFound=[one["transactionId"] for one in made if one["type"] not in known],
    )


@route("GET", BASE + "/transactions", "VersionedResourceListOfTransaction")
def get_transactions(request, *key):
    values = list(portfolio_of(request, *key).transactions.values())
    if start := request.one("fromTransactionDate"):
        values = [one for one in values if instant(one["transactionDate"]) >= instant(start)]
    if end := request.one("toTransactionDate"):
        values = [one for one in values if instant(one["transactionDate"]) <= instant(end)]
    if filter := request.one("filter"):
        matching("(?=.{1,512}$)transactionId in '[^']+'(,'[^']+')*", filter)
        ids = set(re.findall("'([^']+)'", filter.lower()))
        values = [one for one in values if one["transactionId"].lower() in ids]
    return paged(request, values, 5000) | {"version": VERSION}


@route("DELETE", BASE + "/transactions", "DeletedEntityResponse")
def cancel_transactions(request, *key):
    transactions = portfolio_of(request, *key).transactions
    for id in request.query["transactionIds"]:
        _found(transactions, id, "Transaction")
    mark = request.tenant.needs_approval
    staged = [id for id in request.query["transactionIds"] if mark and mark in id]
    for id in set(request.query["transactionIds"]) - set(staged):
        del transactions[id]
    return {"asAt": NOW, "stagedModifications": {"countPending": len(staged), "hrefPending": request.tenant.url}}
