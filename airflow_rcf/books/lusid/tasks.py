"""Tasks in the Workflow Service, where a repeated call would make a second task."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from airflow_rcf.books.lusid.bodies import render
from airflow_rcf.books.lusid.entities import FIELD_TYPES, field_list
from airflow_rcf.books.lusid.sending import refused, together
from airflow_rcf.books.model import Answer, Field
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route
from airflow_rcf.connectors.retry import Unanswered
from airflow_rcf.settings.errors import Stop

_DEFINITION = "/workflow/api/taskdefinitions/{}/{}"


def fields(tenant: Tenant, scope: str, code: str) -> list[Field]:
    found = tenant.find(route(_DEFINITION, scope, code))
    if found is None:
        raise Stop(f"LUSID has no task definition {scope}/{code}.")
    return [Field(one["name"], FIELD_TYPES.get(one["type"], "string")) for one in found.get("fieldSchema") or []]


def create(tenant: Tenant, scope: str, code: str, rows: pl.DataFrame, trigger: str | None) -> Iterator[Answer]:
    def existing() -> set[str]:
        pages = tenant.pages(route(_DEFINITION + "/tasks", scope, code))
        return {id for page in pages for task in page for id in task.get("correlationIds") or []}

    def send(row: pl.DataFrame, body: str) -> list[Answer]:
        was_sent = False

        def attempt() -> None:
            nonlocal was_sent
            if not was_sent or row["correlation_id"].item() not in existing():
                was_sent = True
                tenant.call("POST", "/workflow/api/tasks", body.encode(), {"trigger": trigger}, can_repeat=False)

        try:
            tenant.retries.run(attempt, retry_on=Unanswered)
        except Refusal as refusal:
            return [refused(row, refusal)]
        return [Answer("accepted", row)]

    is_done = pl.col("correlation_id").is_in(list(existing()))
    yield Answer("accepted", rows.filter(is_done))
    rows = rows.filter(~is_done)
    template = {
        "taskDefinitionId": {"scope": scope, "code": code},
        "correlationIds": [pl.col("correlation_id")],
        "fields": field_list(rows),
    }
    pairs = zip(rows.iter_slices(1), render(template, rows), strict=True)
    yield from together(tenant, (partial(send, *pair) for pair in pairs))
