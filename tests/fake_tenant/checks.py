"""Validation: the SDK's models, and the lengths, patterns and caps that they miss."""

import json
import re
from datetime import UTC, datetime
from decimal import Decimal
from importlib import import_module

from pydantic import ValidationError

NOW = "2025-01-01T00:00:00.0000000+00:00"
VERSION = {"effectiveFrom": "0001-01-01T00:00:00.0000000+00:00", "asAtDate": NOW}
CODE = r"[a-zA-Z0-9\-_]{1,64}"
ID = r"[a-zA-Z0-9@/+\-_*#;^&.?$£€¥]{1,256}"
NAME = r"(?s).{1,512}"
CURRENCY = "[A-Z]{3}"


class Problem(Exception):
    def __init__(self, title, status=400, code=157, name="InvalidRequestFailure"):
        self.status, self.body = status, {"name": name, "code": code, "title": title, "status": status}


class Failure(Problem):
    """Fails one item of a batch, where a `Problem` fails the request."""


def validate(model, value, service="lusid"):
    plain = json.loads(json.dumps(value, default=lambda number: float(Decimal(number))))
    models = import_module(f"finbourne.sdk.services.{service}.models")
    try:
        getattr(models, model).model_validate(plain, extra="forbid", by_alias=True, by_name=False)
    except ValidationError as error:
        raise Problem(f"Not a valid {model}: {error}") from None
    return value


def matching(pattern, *values):
    for value in values:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise Problem(f"{value!r} does not match {pattern}")


def at_most(most, items):
    if len(items) > most:
        raise Problem(f"There are more than {most} items.")


def instant(text):
    matching(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,7})?(Z|[+-]\d\d:\d\d)", text)
    return datetime.fromisoformat(text).astimezone(UTC)


def column_as_text(text):
    """As LUSID writes an instant."""
    return f"{instant(text):%Y-%m-%dT%H:%M:%S.%f}0+00:00"


def check_properties(tenant, domain, properties, style="Property"):
    """Returns them by key."""
    properties = properties or {}
    by_key = properties if isinstance(properties, dict) else {one["key"]: one for one in properties}
    at_most(100, by_key)
    for key, property in by_key.items():
        matching(f"{domain}/{CODE}/{CODE}", key)
        definition, value = tenant.definitions.get(key), property["value"]
        if key != property["key"] or definition is None or definition["constraintStyle"] != style:
            raise Failure(f"The property {key} is not defined.", code=121, name="PropertyNotDefined")
        if list(value) != ["metricValue" if definition["type"] == "Metric" else "labelValue"]:
            raise Failure(f"{key} takes a {definition['type']} value.")
        if "labelValue" in value:
            matching(r"(?s).{1,1024}", value["labelValue"])
        if definition["lifeTime"] == "Perpetual" and {"effectiveFrom", "effectiveUntil"} & set(property):
            raise Failure(f"{key} is perpetual.", code=197)
    return by_key


def asked_for(properties, keys):
    return {key: value for key, value in properties.items() if key in keys}


def keyed(request, model, most, check_and_apply, needs_mode=True):
    """The reply to a batch of items."""
    tenant, items = request.tenant, request.json
    if needs_mode and request.one("successMode") not in ("Partial", "Atomic"):
        raise Problem("successMode is required.")
    if not items:
        raise Problem("The request is empty.")
    at_most(most, items)
    for item in items.values():
        model(item) if callable(model) else validate(model, item)
        if tenant.malformed and tenant.malformed in str(item):
            raise Problem(f"{tenant.malformed} is not valid here.")
    reply = {"values": {}, "failed": {}}
    for id, item in items.items():
        try:
            if tenant.poison and tenant.poison in str(item):
                raise Failure(f"{tenant.poison} is not allowed.")
            if not (tenant.forgotten and tenant.forgotten in str(item)):
                reply["values"][id] = check_and_apply(item)
        except Failure as failure:
            reply["failed"][id] = {"id": id, "type": failure.body["name"], "detail": failure.body["title"]}
    return reply


def paged(request, values, most):
    """Pages are tiny, so that a client that reads only the first is caught."""
    if int(request.one("limit") or 0) > most:
        raise Problem(f"The limit is at most {most}.")
    token = request.one("page") or "+/=0"
    matching(r"\+/=\d+", token)
    start = int(token[3:])
    end = start + request.tenant.page_size
    return {"values": values[start:end]} | ({"nextPage": f"+/={end}"} if end < len(values) else {})
