"""Luminesce, the SQL engine of the dataflow's tenant."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import date
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any

import polars as pl

from airflow_rcf.connectors.database import Database, Runner
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route
from airflow_rcf.connectors.sql import Parameter, Statement, Use
from airflow_rcf.settings.errors import RcfError, Stop, Transient, quoted

_QUERIES = "/honeycomb/api/SqlBackground"
_PAGE = 100_000
_KEEP_SECONDS = 3600
_VIEW_TIMEOUT = 300


class Luminesce(Database):
    """A query's rows, through the dataflow's `lusid` connection. Parameters go into the SQL as escaped literals."""

    @contextmanager
    def connect(self, environment: Environment) -> Iterator[Runner]:
        if environment.local_folder:
            raise Stop(f"{self.subject} needs Luminesce, which a local book does not have.")
        with closing(environment.tenant()) as tenant:
            yield partial(self._run, tenant)

    def probe(self, environment: Environment) -> None:
        with self.connect(environment) as run:
            list(run(Statement("SELECT 1 AS one", {})))

    def _run(self, tenant: Tenant, statement: Statement) -> Iterator[pl.DataFrame]:
        params = {"queryName": self.query_name, "timeoutSeconds": self.query_timeout, "keepForSeconds": _KEEP_SECONDS}
        sql = statement.render(_placeholder).encode()
        try:
            started = tenant.call("PUT", _QUERIES, sql, params, headers={"Content-Type": "text/plain"})
            path = route(_QUERIES + "/{}", tenant.read(started)["executionId"])
            yield from self._fetch(tenant, path, self._wait(tenant, path))
        except Refusal as refusal:
            raise Stop(f"{self.subject} was refused by Luminesce: {refusal.reason}") from None

    def _wait(self, tenant: Tenant, path: str) -> Any:
        give_up = time.monotonic() + self.query_timeout
        for looks in count():
            progress = tenant.json("GET", path)
            if progress["status"] == "RanToCompletion":
                return progress
            if progress["status"] == "Faulted":
                raise Stop(f"{self.subject} failed in Luminesce: {(progress.get('progress') or '').strip()[-600:]}")
            if progress["status"] == "Canceled" or time.monotonic() > give_up:
                break
            time.sleep(min(0.05 * 1.5 ** min(looks, 10), 2))
        with suppress(RcfError):
            tenant.call("DELETE", path)
        raise Transient(f'{self.subject} was cancelled, or took over {self.query_timeout} s ("queryTimeout").')

    def _fetch(self, tenant: Tenant, path: str, progress: Any) -> Iterator[pl.DataFrame]:
        """As CSV, in which numbers stay as Luminesce spells them."""
        names = [column["name"] for column in progress.get("columnsAvailable") or []]
        self.check_columns(names)
        total = progress["rowCount"]
        if not total:
            yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        for start in range(0, total, _PAGE):
            page = tenant.call("GET", f"{path}/csv", params={"limit": _PAGE, "page": start // _PAGE})
            rows = pl.read_csv(page, infer_schema=False, raise_if_empty=False)
            if len(rows) != min(_PAGE, total - start):
                raise Transient(f"{self.subject} has {total} rows, but Luminesce gave {start + len(rows)}.")
            yield rows


def read_view_map(environment: Environment, view: str, key_column: str, value_column: str) -> dict[str, str]:
    """A value map made of two columns of a view. A local book's view is its file `views/<view>.csv`."""
    if not re.fullmatch(r"\w+(\.\w+)*", view) or re.search(r"[\[\]]", key_column + value_column):
        raise Stop(f'"{view}", "{key_column}" and "{value_column}" cannot be a Luminesce view and two of its columns.')
    if environment.local_folder:
        file = environment.local_folder / "views" / f"{view}.csv"
        try:
            pairs = pl.read_csv(file, infer_schema=False, glob=False).select(key=key_column, value=value_column)
        except (OSError, pl.exceptions.PolarsError):
            wanted = f'a CSV file with the columns "{key_column}" and "{value_column}"'
            raise Stop(f"A local book has no Luminesce. For the view {view} it needs {file}, {wanted}.") from None
    else:
        sql = f"SELECT DISTINCT [{key_column}] AS [key], [{value_column}] AS [value] FROM {view}"
        query = Luminesce(query=sql, query_name=view, query_timeout=_VIEW_TIMEOUT)
        with query.connect(environment) as run:
            pairs = pl.concat(run(Statement(sql, {})))
    pairs = pairs.drop_nulls("key").fill_null("").unique(maintain_order=True)
    if repeats := pairs["key"].filter(~pairs["key"].is_first_distinct()).unique().sort().to_list():
        raise Stop(f'The view {view} has more than one "{value_column}" for {quoted(repeats)}.')
    return dict(pairs.iter_rows())


def _placeholder(use: Use, value: Parameter) -> str:
    literals = ", ".join(map(_literal, value)) if isinstance(value, list) else _literal(value)
    return f" {use.test.upper()} ({literals})" if use.test else literals


def _literal(value: object) -> str:
    if isinstance(value, str):
        # A line break could end a comment or a `use` block, where quotes mean nothing.
        if re.search(r"[\x00\r\n]", value):
            raise Stop("A parameter of a Luminesce query cannot hold a line break.")
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, date):
        return f"#{value.isoformat()}#"
    if isinstance(value, int | Decimal):
        return f"({Decimal(value):f})" if value < 0 else f"{Decimal(value):f}"
    return "NULL"
