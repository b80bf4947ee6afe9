"""Portfolios and their groups."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from airflow_rcf.books.lusid.bodies import render
from airflow_rcf.books.lusid.properties import as_map, defined, values_of
from airflow_rcf.books.lusid.replies import Json, frame, is_pending
from airflow_rcf.books.lusid.sending import refused, together
from airflow_rcf.books.model import Answer, Property
from airflow_rcf.books.rows import told
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route

PORTFOLIO = "/api/api/transactionportfolios/{}/{}"
_NO_PORTFOLIO = (109, 232)
"""LUSID's error codes for a portfolio that does not exist, and for one that did not yet at some date."""


class UnlessAbsent:
    """Skips the rest of a block if its portfolio does not exist, or on one of these other error codes.

    Any other 404 is raised: to take it for an empty portfolio would let a write through unchecked.
    """

    def __init__(self, *codes: int) -> None:
        self._codes = (*_NO_PORTFOLIO, *codes)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        return isinstance(error, Refusal) and error.code in self._codes


def read(tenant: Tenant, scope: str | None, property_keys: Sequence[str]) -> pl.DataFrame:
    path = route("/api/api/portfolios/{}", scope) if scope else "/api/api/portfolios"
    pages = tenant.pages(path, limit=1000, propertyKeys=list(dict.fromkeys(property_keys)))
    records = (one["id"] | values_of(one.get("properties")) for page in pages for one in page)
    return frame(records, {}, ("scope", "code", *property_keys)).sort("scope", "code")


def members(tenant: Tenant, scope: str, code: str) -> pl.DataFrame | None:
    groups, found = [(scope, code)], list[Json]()
    for group in groups:
        reply = tenant.find(route("/api/api/portfoliogroups/{}/{}", *group))
        if reply is None:
            if group == (scope, code):
                return None
            continue
        found += reply.get("portfolios") or []
        groups += {(one["scope"], one["code"]) for one in reply.get("subGroups") or []} - set(groups)
    return frame(found, {}, ("scope", "code")).unique().sort("scope", "code")


def upsert_properties(tenant: Tenant, rows: pl.DataFrame, properties: Sequence[Property]) -> Iterator[Answer]:
    def send(row: pl.DataFrame, body: str) -> list[Answer]:
        path = route("/api/api/portfolios/{}/{}/properties", row["scope"].item(), row["code"].item())
        try:
            reply = {} if body == "{}" else tenant.read(tenant.call("POST", path, body.encode()))
        except Refusal as refusal:
            return [refused(row, refusal)]
        if is_pending(reply):
            return [Answer("pending", told(row, "LUSID staged it for approval."))]
        return [Answer("accepted", row)]

    bodies = render(as_map(rows, defined(tenant, properties)), rows)
    return together(tenant, (partial(send, *pair) for pair in zip(rows.iter_slices(1), bodies, strict=True)))
