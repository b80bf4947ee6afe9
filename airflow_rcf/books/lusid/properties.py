"""Property definitions, and property values on the wire."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

import polars as pl

from airflow_rcf.books.lusid.bodies import If
from airflow_rcf.books.lusid.replies import Json
from airflow_rcf.books.model import FROM, UNTIL, Property
from airflow_rcf.books.rows import column_as_text
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.settings.errors import Stop

_DEFINITIONS = "/api/api/propertydefinitions"
_ALREADY_EXISTS = 124
_UNSET = "<Not Classified>"
_MADE_BY_LUSID = ("Transaction/default/SourcePortfolioId", "Transaction/default/SourcePortfolioScope")
"""LUSID adds these to what it gives, to say which portfolio it came from."""


def defined(tenant: Tenant, properties: Iterable[Property], style: str = "Property") -> list[Property]:
    """The properties as the tenant defines them. Those that it lacks are created."""
    return [_fitted(tenant, property, find_definition(tenant, property.key), style) for property in properties]


def as_defined(tenant: Tenant, rows: pl.DataFrame, keys: Iterable[str]) -> list[Property]:
    """The properties in these columns of text, which were read from the book, with the types that they had there."""
    properties = []
    for key in (key for key in keys if rows[key].count() and key not in _MADE_BY_LUSID):
        is_number = rows[key].cast(NUMBER, strict=False).count() == rows[key].count()
        found = find_definition(tenant, key)
        properties.append(_fitted(tenant, Property(key, "number" if found and is_number else "string"), found))
    return properties


def find_definition(tenant: Tenant, key: str) -> Json | None:
    found: Json | None = tenant.find(route(_DEFINITIONS + "/{}/{}/{}", *key.split("/")))
    return found


def _fitted(tenant: Tenant, property: Property, found: Json | None, style: str = "Property") -> Property:
    if found is None:
        _create(tenant, property, style)
        return property
    is_metric = found.get("type") == "Metric"
    if is_metric and property.data_type != "number":
        raise Stop(f'LUSID defines {property.key} as a number. Give its mapping the data type "number".')
    is_perpetual = found.get("lifeTime") != "TimeVariant"
    return replace(property, data_type="number" if is_metric else "string", is_perpetual=is_perpetual)


def _create(tenant: Tenant, property: Property, style: str) -> None:
    require_creation(tenant, f"LUSID has no definition of the property {property.key}")
    domain, scope, code = property.key.split("/")
    request = {
        "domain": domain,
        "scope": scope,
        "code": code,
        "displayName": code,
        "dataTypeId": {"scope": "system", "code": property.data_type},
        "lifeTime": "Perpetual" if property.is_perpetual else "TimeVariant",
        "constraintStyle": style,
    }
    try:
        tenant.call("POST", _DEFINITIONS, request)
    except Refusal as refusal:
        if refusal.code != _ALREADY_EXISTS:
            raise Stop(f"LUSID would not define the property {property.key}: {refusal.reason}") from None


def require_creation(tenant: Tenant, lack: str) -> None:
    if not tenant.access.create_definitions:
        raise Stop(f'{lack}, and the connection "{tenant.access.id}" does not allow creating definitions.')


def as_map(rows: pl.DataFrame, properties: Sequence[Property], dated: bool = True) -> dict[str, If]:
    """A template for each property, under its key."""
    templates = {}
    for property in properties:
        key = property.key
        is_metric, number = property.data_type == "number", pl.col(key).cast(NUMBER)
        value = {"metricValue": {"value": number}} if is_metric else {"labelValue": column_as_text(rows, key)}
        dates = {"effectiveFrom": pl.col(key + FROM), "effectiveUntil": pl.col(key + UNTIL)}
        templates[key] = If(key, {"key": key, "value": value} | (dates if dated and not property.is_perpetual else {}))
    return templates


def values_of(properties: Mapping[str, Any] | list[Any] | None) -> dict[str, str | None]:
    """Each key and its value as text, from a reply's map or list of properties."""
    listed = properties.values() if isinstance(properties, Mapping) else properties or []
    return {property["key"]: _text(property.get("value") or {}) for property in listed}


def _text(value: Mapping[str, Any]) -> str | None:
    number = (value.get("metricValue") or {}).get("value")
    if number is not None:
        text = f"{Decimal(number):f}"
        return text.rstrip("0").rstrip(".") if "." in text else text
    label = value.get("labelValue") or "|".join((value.get("labelValueSet") or {}).get("values") or [])
    return None if label in ("", _UNSET) else str(label)
