"""Property definitions and instruments."""

from fake_tenant.checks import (
    CODE,
    CURRENCY,
    ID,
    NAME,
    NOW,
    VERSION,
    Failure,
    Problem,
    asked_for,
    at_most,
    check_properties,
    keyed,
    matching,
    paged,
    validate,
)
from fake_tenant.server import route

LUID = "LusidInstrumentId"
UNIQUE = (LUID, "ClientInternal", "Figi", "EdiKey", "QuotePermId", "Currency")
TYPES = (*UNIQUE, "Isin", "Cusip", "Sedol", "Ticker", "RIC")


def define(tenant, key, data_type="string", life_time="Perpetual", style="Property"):
    tenant.definitions[key] = {
        "key": key,
        "type": "Metric" if data_type == "number" else "Label",
        "dataTypeId": {"scope": "system", "code": data_type},
        "lifeTime": life_time,
        "constraintStyle": style,
    }
    return tenant.definitions[key]


def labels(tenant, values):
    for key in values.keys() - tenant.definitions.keys():
        define(tenant, key)
    return {key: {"key": key, "value": {"labelValue": value}} for key, value in values.items()}


def add(tenant, name, identifiers, luid=None, scope="default", definition=None):
    luid = luid or f"LUID_{len(tenant.instruments) + 1:05}NEW"
    properties = tenant.instruments.get(luid, {}).get("properties", {})
    tenant.instruments[luid] = {
        "lusidInstrumentId": luid,
        "scope": scope,
        "name": name,
        "identifiers": identifiers | {LUID: luid},
        "instrumentDefinition": definition,
        "properties": properties,
        "state": "Active",
        "version": VERSION,
    }
    return tenant.instruments[luid]


def matches(tenant, scope, type, value):
    if type == LUID:
        return [tenant.instruments[value]] if value in tenant.instruments else []
    return [
        one for one in tenant.instruments.values() if (one["scope"], one["identifiers"].get(type)) == (scope, value)
    ]


def _shown(instrument, keys=()):
    properties = asked_for(instrument["properties"], keys).values()
    return instrument | {"properties": [{"effectiveFrom": VERSION["effectiveFrom"]} | one for one in properties]}


def _scope(request):
    matching(CODE, scope := request.one("scope") or "default")
    return scope


@route("GET", "/api/api/propertydefinitions/{}/{}/{}", "PropertyDefinition")
def get_definition(request, *key):
    if "/".join(key) not in request.tenant.definitions:
        raise Problem("The property is not defined.", 404, 121, "PropertyNotDefined")
    return request.tenant.definitions["/".join(key)]


@route("POST", "/api/api/propertydefinitions", "PropertyDefinition", 201)
def create_definition(request):
    body = validate("CreatePropertyDefinitionRequest", request.json)
    matching("Instrument|Portfolio|Transaction|Holding|LegalEntity|CustomEntity", body["domain"])
    matching(CODE, body["scope"], body["code"])
    matching("string|number|date|boolean", body["dataTypeId"]["code"])
    matching("Perpetual" if body["domain"] == "Transaction" else "Perpetual|TimeVariant", body["lifeTime"])
    if body["scope"] in ("default", "system"):
        raise Problem(f"The scope {body['scope']} is protected.")
    if (key := "{domain}/{scope}/{code}".format(**body)) in request.tenant.definitions:
        raise Problem("The property exists.", 400, 124, "PropertyAlreadyExists")
    return define(request.tenant, key, body["dataTypeId"]["code"], body["lifeTime"], body["constraintStyle"])


@route("GET", "/api/api/instruments/identifierTypes", "ResourceListOfInstrumentIdTypeDescriptor")
def identifier_types(request):
    return {
        "values": [
            {
                "identifierType": type,
                "propertyKey": f"Instrument/default/{type}",
                "isUniqueIdentifierType": type in UNIQUE,
            }
            for type in TYPES
        ]
    }


# The SDK's strict validation cannot see into an instrument's definition, so these replies name no model.
@route("GET", "/api/api/instruments")
def list_instruments(request):
    keys, scope = request.query.get("instrumentPropertyKeys", ()), _scope(request)
    return paged(
        request, [_shown(one, keys) for one in request.tenant.instruments.values() if one["scope"] == scope], 2000
    )


@route("POST", "/api/api/instruments/$get")
def get_instruments(request):
    matching("|".join(UNIQUE), type := request.one("identifierType"))
    at_most(2000, request.json)
    reply = {"values": {}, "failed": {}}
    for value in request.json:
        if found := matches(request.tenant, _scope(request), type, value):
            reply["values"][value] = _shown(found[0], request.query.get("propertyKeys", ()))
        else:
            reply["failed"][value] = {"id": value, "type": "InstrumentNotFound"}
    return reply


@route("POST", "/api/api/search/instruments")
def search(request):
    matching("(?i)true", request.one("masteredOnly"))
    at_most(2000, request.json)
    results = []
    for sought in request.json:
        type = validate("InstrumentSearchProperty", sought)["key"].removeprefix("Instrument/default/")
        found = [
            {"name": one["name"], "identifiers": {key: {"value": value} for key, value in one["identifiers"].items()}}
            for one in matches(request.tenant, _scope(request), type, sought["value"])
        ]
        results.append(validate("InstrumentMatch", {"masteredInstruments": found}))
    return results


def _check_instrument(item):
    validate("InstrumentDefinition", {key: value for key, value in item.items() if key != "definition"})
    matching(NAME, item["name"])
    matching("|".join(TYPES), *item["identifiers"])
    matching(ID, *(identifier["value"] for identifier in item["identifiers"].values()))
    if definition := item.get("definition"):
        validate(definition["instrumentType"], definition)
        matching(CURRENCY, definition["domCcy"], *definition.get("fgnCcys", []))


@route("POST", "/api/api/instruments", status=201)
def upsert_instruments(request):
    """An update drops the identifiers and the definition that it leaves out."""
    tenant, scope = request.tenant, _scope(request)

    def upsert(item):
        identifiers = {type: identifier["value"] for type, identifier in item["identifiers"].items()}
        unique = [(type, value) for type, value in identifiers.items() if type in UNIQUE]
        owners = {one["lusidInstrumentId"] for pair in unique for one in matches(tenant, scope, *pair)}
        if not unique or len(owners) > 1:
            raise Failure("The unique identifiers must name one instrument.", name="InstrumentUpsertFailure")
        properties = check_properties(tenant, "Instrument", item.get("properties"))
        before = tenant.instruments.get(luid := next(iter(owners), None))
        made = add(tenant, item["name"], identifiers, luid, scope, item.get("definition"))
        made["properties"] = made["properties"] | properties
        if made == before:
            raise Failure("Nothing changed.", name="Unchanged")
        return _shown(made)

    return keyed(request, _check_instrument, 2000, upsert, needs_mode=False)


@route("POST", "/api/api/instruments/$batchupsertproperties", "BatchUpsertInstrumentPropertiesResponse", 201)
def upsert_properties(request):
    def upsert(item):
        if not (found := matches(request.tenant, _scope(request), item["identifierType"], item["identifier"])):
            raise Failure("There is no such instrument.", name="InstrumentNotFound")
        found[0]["properties"] |= check_properties(request.tenant, "Instrument", item["properties"])
        return item["properties"]

    return keyed(request, "UpsertInstrumentPropertyRequest", 2000, upsert) | {"asAtDate": NOW}


def _instrument(request, type, value):
    matching("|".join(UNIQUE), type)
    found = matches(request.tenant, _scope(request), type, value)
    if not found or found[0]["scope"] != _scope(request):
        raise Problem("There is no such instrument.", 404, 104, "InstrumentNotFound")
    return found[0]


@route("POST", "/api/api/instruments/{}/{}/properties/$delete", "DeleteInstrumentPropertiesResponse")
def delete_properties(request, *id):
    properties = _instrument(request, *id)["properties"]
    for key in request.json:
        if key not in properties:
            raise Problem(f"The instrument has no {key}.", 404)
        if (request.tenant.definitions[key]["lifeTime"] == "Perpetual") == bool(request.one("effectiveAt")):
            raise Problem("effectiveAt is needed for a time-variant property, and for no other.", code=197)
        del properties[key]
    return {"asAt": NOW}


@route("POST", "/api/api/instruments/{}/{}")
def update_identifier(request, *id):
    instrument, body = _instrument(request, *id), validate("UpdateInstrumentIdentifierRequest", request.json)
    if "value" in body:
        instrument["identifiers"][body["type"]] = body["value"]
    elif instrument["identifiers"].pop(body["type"], None) is None:
        raise Problem(f"The instrument has no {body['type']}.", 404)
    return _shown(instrument)
