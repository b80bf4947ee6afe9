"""Quotes, legal and custom entities, relational datasets and workflow tasks."""

import re
from datetime import timedelta
from decimal import Decimal

from fake_tenant.checks import (
    CODE,
    ID,
    NAME,
    NOW,
    VERSION,
    Failure,
    Problem,
    check_properties,
    column_as_text,
    instant,
    keyed,
    matching,
    paged,
    validate,
)
from fake_tenant.server import route

PROVIDERS = "Client|DataScope|Lusid|Edi|TraderMade|FactSet|SIX|Bloomberg|Rimes|ICE|LSEG"
QUOTED_BY = "LusidInstrumentId|Figi|RIC|QuotePermId|Isin|CurrencyPair|ClientInternal|Sedol|Cusip"
KINDS = {"String": str, "DateTime": str, "Boolean": bool, "Decimal": int | Decimal}
KINDS |= {"string": str, "date": str, "boolean": bool, "number": int | Decimal}


def _found(things, key):
    if key not in things:
        raise Problem(f"{key} does not exist.", 404)
    return things[key]


def _check_fields(values, types, required=()):
    for name in {*values, *required}:
        if name not in types or not isinstance(values.get(name), KINDS[types[name]]):
            raise Failure(f"The field {name} is unknown, missing or of the wrong type.")


@route("POST", "/api/api/quotes/{}", "UpsertQuotesResponse")
def upsert_quotes(request, scope):
    matching(CODE, scope)
    if len({str(item["quoteId"]) for item in request.json.values()}) < len(request.json):
        raise Problem("A quote is repeated.", code=390)

    def upsert(item):
        series = item["quoteId"]["quoteSeriesId"]
        matching(PROVIDERS, series["provider"])
        matching(QUOTED_BY, series["instrumentIdType"])
        matching(ID, series["instrumentId"])
        request.tenant.quotes[_quote_key(scope, item["quoteId"])] = item
        return _quote(item)

    return keyed(request, "UpsertQuoteRequest", 2000, upsert, needs_mode=False)


def _quote_key(scope, id):
    return scope, str(sorted(id["quoteSeriesId"].items())), instant(id["effectiveAt"])


def _quote(item):
    id = item["quoteId"] | {"effectiveAt": column_as_text(item["quoteId"]["effectiveAt"])}
    return item | {"quoteId": id, "uploadedBy": "ops", "asAt": NOW}


@route("POST", "/api/api/quotes/{}/$get", "GetQuotesResponse")
def get_quotes(request, scope):
    """With no `maxAge`, it looks back a day."""
    at, quotes = instant(request.one("effectiveAt")), request.tenant.quotes
    matching(r"P\d+[YD]", age := request.one("maxAge") or "P1D")
    since = at - timedelta(days=int(age[1:-1]) * (365 if age.endswith("Y") else 1))

    def get(series):
        own = [key for key in quotes if key[:2] == (scope, str(sorted(series.items()))) and since <= key[2] <= at]
        if not own:
            raise Failure("There is no such quote.", name="QuoteNotFound")
        return _quote(quotes[max(own)])

    reply = keyed(request, "QuoteSeriesId", 2000, get, needs_mode=False)
    return {"values": reply["values"], "notFound": reply["failed"], "failed": {}}


@route("GET", "/api/api/quotes/{}", "ResourceListOfQuote")
def list_quotes(request, scope):
    filter = request.one("filter")
    matching(r"(?=.{1,512}$)quoteId\.quoteSeriesId\.instrumentId in '[^']+'(,'[^']+')*", filter)
    ids = set(re.findall("'([^']+)'", filter.lower()))
    own = (one for key, one in request.tenant.quotes.items() if key[0] == scope)
    return paged(
        request, [_quote(one) for one in own if one["quoteId"]["quoteSeriesId"]["instrumentId"].lower() in ids], 5000
    )


@route("POST", "/api/api/quotes/{}/$delete", "AnnulQuotesResponse")
def delete_quotes(request, scope):
    def delete(id):
        if request.tenant.quotes.pop(_quote_key(scope, id), None) is None:
            raise Failure("There is no such quote.")
        return NOW

    return keyed(request, "QuoteId", 2000, delete, needs_mode=False)


def _upsert_entity(entities, identifiers, item, properties):
    same = [one for one in entities if one["identifiers"].items() & identifiers.items()]
    if len(same) > 1:
        raise Failure("An identifier belongs to another entity.", code=393)
    if not same:
        entities.append({"identifiers": {}, "properties": {}})
    entity = (same or entities)[-1]
    entity |= item | {
        "identifiers": entity["identifiers"] | identifiers,
        "properties": entity["properties"] | properties,
    }


@route("POST", "/api/api/legalentities/$batchUpsert", "UpsertLegalEntitiesResponse", 201)
def upsert_legal_entities(request):
    def upsert(item):
        matching(NAME, item["displayName"])
        given = check_properties(request.tenant, "LegalEntity", item["identifiers"], "Identifier")
        identifiers = {key: one["value"]["labelValue"] for key, one in given.items()}
        properties = check_properties(request.tenant, "LegalEntity", item.get("properties"))
        _upsert_entity(request.tenant.legal_entities, identifiers, item, properties)
        return item

    return keyed(request, "UpsertLegalEntityRequest", 2000, upsert)


@route("GET", "/api/api/customentitytypes/{}", "CustomEntityType")
def get_entity_type(request, type):
    return _found(request.tenant.entity_types, type)


@route("POST", "/api/api/customentitytypes", "CustomEntityType")
def create_entity_type(request):
    body = validate("CreateCustomEntityTypeRequest", request.json)
    matching(CODE, body["entityTypeName"], *(one["name"] for one in body["fieldSchema"]))
    matching(NAME, body["displayName"], body["description"])
    matching("String|Boolean|DateTime|Decimal", *(one["type"] for one in body["fieldSchema"]))
    if (type := "~" + body["entityTypeName"]) in request.tenant.entity_types:
        raise Problem("The type exists.")
    request.tenant.entity_types[type] = body | {"entityType": type, "version": VERSION}
    return request.tenant.entity_types[type]


@route("POST", "/api/api/customentities/{}/$batchUpsert", "UpsertCustomEntitiesResponse")
def upsert_custom_entities(request, type):
    tenant, schema = request.tenant, _found(request.tenant.entity_types, type)["fieldSchema"]

    def upsert(item):
        matching(NAME, item["displayName"], item["description"])
        identifiers = {
            "CustomEntity/{identifierScope}/{identifierType}".format(**one): one["identifierValue"]
            for one in item["identifiers"]
        }
        matching(r"[a-zA-Z0-9\-_]{1,1024}", *identifiers.values())
        as_properties = [{"key": key, "value": {"labelValue": value}} for key, value in identifiers.items()]
        check_properties(tenant, "CustomEntity", as_properties, "Identifier")
        values, types = (
            {one["name"]: one["value"] for one in item["fields"]},
            {one["name"]: one["type"] for one in schema},
        )
        _check_fields(values, types, [one["name"] for one in schema if one["required"]])
        properties = check_properties(tenant, "CustomEntity", item.get("properties"))
        _upsert_entity(tenant.custom_entities.setdefault(type, []), identifiers, item | {"fields": values}, properties)
        return item | {"entityType": type, "version": VERSION, "relationships": []}

    return keyed(request, "CustomEntityRequest", 2000, upsert)


@route("GET", "/api/api/relationaldatasetdefinitions/{}/{}", "RelationalDatasetDefinition")
def get_dataset(request, *key):
    return _found(request.tenant.datasets, key)


@route("POST", "/api/api/relationaldatasetdefinitions", "RelationalDatasetDefinition", 201)
def create_dataset(request):
    body = validate("CreateRelationalDatasetDefinitionRequest", request.json)
    matching(CODE, *(key := (body["id"]["scope"], body["id"]["code"])))
    matching("SeriesIdentifier|Value|Metadata", *(one["category"] for one in body["fieldSchema"]))
    if request.tenant.datasets.setdefault(key, body) is not body:
        raise Problem("The dataset exists.")
    return body


@route("POST", "/api/api/relationaldatasets/{}/{}/$batchUpsert", "BatchUpsertRelationalDatasetsResponse")
def upsert_data_points(request, *key):
    dataset = _found(request.tenant.datasets, key)

    def upsert(item):
        series = item["dataSeries"]
        matching("|".join(dataset["applicableEntityTypes"]), series["applicableEntity"]["entityType"])
        if not item["valueFields"]:
            raise Failure("valueFields cannot be empty.")
        for category, values in (("SeriesIdentifier", series["seriesIdentifiers"]), ("Value", item["valueFields"])):
            fields = [one for one in dataset["fieldSchema"] if one["category"] == category]
            _check_fields(values, {one["fieldName"]: one["dataTypeId"]["code"] for one in fields})
        request.tenant.data_points[*key, str(series), instant(item["effectiveAt"])] = item
        return {
            "relationalDatasetDefinitionId": dataset["id"],
            "dataSeries": series | {"seriesIdentifiers": {}},
            "effectiveAt": column_as_text(item["effectiveAt"]),
            "effectiveAtEntered": item["effectiveAt"],
            "valueFields": {name: {"value": value} for name, value in item["valueFields"].items()},
            "metaDataFields": {},
        }

    return keyed(request, "UpsertRelationalDataPointRequest", 5000, upsert, needs_mode=False)


def define_task(tenant, scope, code, **types):
    tenant.task_definitions[scope, code] = {
        "id": {"scope": scope, "code": code},
        "displayName": code,
        "states": [{"name": "Open"}],
        "initialState": {"name": "Open"},
        "fieldSchema": [{"name": name, "type": type} for name, type in types.items()],
    }


@route("GET", "/workflow/api/taskdefinitions/{}/{}", "TaskDefinition", service="workflow")
def get_task_definition(request, *key):
    return _found(request.tenant.task_definitions, key)


@route("GET", "/workflow/api/taskdefinitions/{}/{}/tasks", "ResourceListOfTask", service="workflow")
def list_tasks(request, *key):
    id = _found(request.tenant.task_definitions, key)["id"]
    return paged(request, [task for task in request.tenant.tasks if task["taskDefinitionId"] == id], 0)


@route("POST", "/workflow/api/tasks", "Task", 201, "workflow")
def create_task(request):
    """Every call makes a task."""
    body = validate("CreateTaskRequest", request.json, "workflow")
    id = body["taskDefinitionId"]
    schema = _found(request.tenant.task_definitions, (id["scope"], id["code"]))["fieldSchema"]
    _check_fields({one["name"]: one["value"] for one in body["fields"]}, {one["name"]: one["type"] for one in schema})
    summary = {
        "id": f"00000000-0000-0000-0000-{len(request.tenant.tasks):012}",
        "taskDefinitionId": id,
        "taskDefinitionVersion": {"asAtModified": NOW},
        "taskDefinitionDisplayName": id["code"],
        "state": request.one("trigger") or "Open",
    }
    request.tenant.tasks.append(body | summary | {"ultimateParentTask": summary, "terminalState": False})
    return request.tenant.tasks[-1]
