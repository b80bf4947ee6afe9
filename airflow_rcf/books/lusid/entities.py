"""Legal and custom entities, and relational datasets."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from airflow_rcf.books.lusid.bodies import If, Template
from airflow_rcf.books.lusid.properties import as_map, defined
from airflow_rcf.books.lusid.replies import Json
from airflow_rcf.books.lusid.sending import Upsert
from airflow_rcf.books.model import FIELD, IDENTIFIER, Answer, DataType, Field, Property, TypeDefinition
from airflow_rcf.books.rows import named, refuse, repeated_identifiers
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route

FIELD_TYPES: dict[str, DataType] = {"String": "string", "Decimal": "number", "DateTime": "date", "Boolean": "boolean"}
_TYPES, _DATASETS = "/api/api/customentitytypes", "/api/api/relationaldatasetdefinitions"
_MOST_POINTS = 5000
_MOST_ENTITIES = 1000
"""LUSID states no cap."""
_NAMES = {"displayName": pl.col("display_name"), "description": pl.col("description")}


def upsert_legal_entities(tenant: Tenant, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
    identifiers = {
        key: If(name, {"key": key, "value": {"labelValue": pl.col(name)}})
        for key, name in _identifiers(tenant, rows).items()
    }
    template = {"identifiers": identifiers, **_NAMES, "properties": as_map(rows, defined(tenant, properties))}
    return _upsert_entities(tenant, "/api/api/legalentities/$batchUpsert", template, rows)


def entity_fields(tenant: Tenant, type: str) -> list[Field] | None:
    found = tenant.find(route(_TYPES + "/~{}", type))
    if found is None:
        return None
    return [
        Field(
            one["name"], FIELD_TYPES.get(one["type"], "string"), False, one["required"], one["lifetime"] == "Perpetual"
        )
        for one in found["fieldSchema"]
    ]


def define_entity_type(tenant: Tenant, type: str, shape: TypeDefinition) -> None:
    names = {data_type: name for name, data_type in FIELD_TYPES.items()}
    schema = [
        {
            "name": field.name,
            "type": names[field.data_type],
            "required": field.is_required,
            "lifetime": "Perpetual" if field.is_perpetual else "TimeVariant",
        }
        for field in shape.fields
    ]
    _define(tenant, _TYPES, shape, {"entityTypeName": type, "fieldSchema": schema}, lambda: entity_fields(tenant, type))


def upsert_custom_entities(
    tenant: Tenant, type: str, rows: pl.DataFrame, properties: Sequence[Property]
) -> Iterator[Answer]:
    identifiers = [
        If(name, {"identifierScope": scope, "identifierType": code, "identifierValue": pl.col(name)})
        for key, name in _identifiers(tenant, rows).items()
        for _, scope, code in [key.split("/")]
    ]
    values = as_map(rows, defined(tenant, properties))
    template = {**_NAMES, "identifiers": identifiers, "fields": field_list(rows), "properties": values or None}
    return _upsert_entities(tenant, route("/api/api/customentities/~{}/$batchUpsert", type), template, rows)


def dataset_fields(tenant: Tenant, scope: str, code: str) -> list[Field] | None:
    found = tenant.find(route(_DATASETS + "/{}/{}", scope, code))
    if found is None:
        return None
    types: dict[str, DataType] = {type: type for type in FIELD_TYPES.values()}
    return [
        Field(
            one["fieldName"],
            types.get(one["dataTypeId"]["code"], "string"),
            is_key=one["category"] == "SeriesIdentifier",
            is_required=bool(one.get("required")),
        )
        for one in found["fieldSchema"]
    ]


def define_dataset(tenant: Tenant, scope: str, code: str, entity_type: str, shape: TypeDefinition) -> None:
    schema = [
        {
            "fieldName": field.name,
            "dataTypeId": {"scope": "system", "code": field.data_type},
            "category": "SeriesIdentifier" if field.is_key else "Value",
            "required": field.is_required,
        }
        for field in shape.fields
    ]
    request = {"id": {"scope": scope, "code": code}, "applicableEntityTypes": [entity_type], "fieldSchema": schema}
    _define(tenant, _DATASETS, shape, request, lambda: dataset_fields(tenant, scope, code))


def upsert_data_points(
    tenant: Tenant, scope: str, code: str, rows: pl.DataFrame, keys: Sequence[str]
) -> Iterator[Answer]:
    values = {key: pl.col(name) for key, name in named(rows, FIELD).items()}
    series = {
        "seriesScope": pl.col("series_scope"),
        "applicableEntity": {
            "entityType": pl.col("entity_type"),
            "entityScope": pl.col("entity_scope"),
            "identifierScope": pl.col("identifier_scope"),
            "identifierType": pl.col("identifier_type"),
            "identifierValue": pl.col("identifier_value"),
        },
        "seriesIdentifiers": {key: values.pop(key) for key in keys},
    }
    schema = tenant.json("GET", route(_DATASETS + "/{}/{}", scope, code))["fieldSchema"]
    names = (one["fieldName"] for one in schema if one["category"] == "Metadata")
    metadata = {name: values.pop(name) for name in names if name in values}
    template = {"dataSeries": series, "effectiveAt": pl.col("effective_at"), "valueFields": values}
    template |= {"metaDataFields": metadata} if metadata else {}
    path = route("/api/api/relationaldatasets/{}/{}/$batchUpsert", scope, code)
    return Upsert(tenant, path, template, _MOST_POINTS).all(rows)


def field_list(rows: pl.DataFrame) -> list[If]:
    return [If(name, {"name": key, "value": pl.col(name)}) for key, name in named(rows, FIELD).items()]


def _upsert_entities(tenant: Tenant, path: str, template: Template, rows: pl.DataFrame) -> Iterator[Answer]:
    rows, refused = refuse(rows, *repeated_identifiers(rows))
    yield refused
    yield from Upsert(tenant, path, template, _MOST_ENTITIES).all(rows)


def _identifiers(tenant: Tenant, rows: pl.DataFrame) -> dict[str, str]:
    columns = named(rows, IDENTIFIER)
    defined(tenant, map(Property, columns), "Identifier")
    return columns


def _define(tenant: Tenant, path: str, shape: TypeDefinition, request: Json, find: Callable[[], object]) -> None:
    try:
        tenant.call("POST", path, {"displayName": shape.display_name, "description": shape.description, **request})
    except Refusal:
        # Another task, or an attempt that went unanswered, may have got there first.
        if find() is None:
            raise
