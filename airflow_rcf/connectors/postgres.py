"""PostgreSQL."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar

import polars as pl

from airflow_rcf.connectors.database import Runner
from airflow_rcf.connectors.database_server import DatabaseServer
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.sql import Parameter, Statement, Use
from airflow_rcf.settings.errors import Stop, Transient

if TYPE_CHECKING:
    import psycopg

_BATCH, _CHUNK = 100_000, 2000
_BOOL, _TIMESTAMP, _TIMESTAMPTZ = 16, 1114, 1184
_LASTING = re.compile(r"password|authentication failed|does not exist|pg_hba|SSL was required|certificate|invalid ")


class Postgres(DatabaseServer):
    """A query's rows, streamed from a read-only transaction. Numbers come as the server spells them."""

    aliases: ClassVar = ("PostgreSQL",)
    connection_type = "postgres"
    has_own_at_names = False
    string_keys = {
        "host": "host",
        "server": "host",
        "port": "port",
        "database": "schema",
        "sslmode": "extra.sslmode",
        "rootcertificate": "extra.sslrootcert",
        "sslcertificate": "extra.sslcert",
        "sslkey": "extra.sslkey",
        "timeout": "extra.connect_timeout",
        "applicationname": "extra.application_name",
        "options": "extra.options",
    }

    @contextmanager
    def connect(self, environment: Environment) -> Iterator[Runner]:
        from airflow.providers.postgres.hooks.postgres import PostgresHook

        account = self.account()
        extra = {"connect_timeout": 30, "keepalives_idle": 60, "client_encoding": "UTF8"} | account.extra_dejson
        if mode := extra.get("sslmode"):
            extra["sslmode"] = re.sub("verify-?", "verify-", str(mode).lower())
        account.extra = json.dumps(extra)
        with self._explained():
            database: Any = PostgresHook(account.conn_id, connection=account).get_conn()
        with closing(database):
            with self._explained():
                # Every batch of a dynamic query sees the same data.
                database.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                database.execute("SET LOCAL DateStyle = ISO")
                database.execute("SELECT set_config('statement_timeout', %s, true)", [f"{self.query_timeout}s"])
            yield partial(self._run, database)

    def _run(self, database: "psycopg.Connection[Any]", statement: Statement) -> Iterator[pl.DataFrame]:
        from psycopg import RawCursor, capabilities
        from psycopg.rows import scalar_row

        values: list[Parameter] = []

        def placeholder(use: Use, value: Parameter) -> str:
            values.append(value)
            forms = (
                {"in": "= ANY({})", "not in": "<> ALL({})"}
                if isinstance(value, list)
                else {"in": "IN ({})", "not in": "NOT IN ({})"}
            )
            return f" {forms.get(use.test or '', '{}')}".format(f"${len(values)}")

        source = f"FROM ({statement.render(placeholder)}\n) AS rcf_rows"
        with self._explained(), RawCursor(database, row_factory=scalar_row) as cursor:
            described = cursor.execute(f"SELECT *, 0 {source} LIMIT 0", values).description or []
            self.check_columns([column.name for column in described[:-1]])
            kinds = {column.name: column.type_code for column in described[:-1]}
            yield pl.DataFrame(schema=dict.fromkeys(kinds, pl.String))
            # A row's text is nearly a line of CSV, so Polars can split it and no cell becomes a Python object.
            # COPY would be as quick, but cannot bind parameters. The zeroes take the brackets.
            chunk = _CHUNK if capabilities.has_stream_chunked() else 1
            rows: Any = cursor.stream(f"SELECT ROW(0, rcf_rows.*, 0)::text {source}", values, size=chunk)
            with closing(rows):
                while lines := "\n".join(islice(rows, _BATCH)):
                    yield _frame(lines, kinds)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import psycopg

        try:
            yield
        except psycopg.Error as error:
            reason = (error.diag.message_primary or str(error)).partition("\n")[0].rstrip(".")
            if "statement timeout" in reason:
                raise Transient(f'{self.subject} took over {self.query_timeout} s ("queryTimeout").') from None
            if error.sqlstate and not isinstance(error, psycopg.OperationalError):
                raise Stop(f"{self.subject} was refused ({self.describe()}): {reason}.") from None
            if _LASTING.search(reason):
                raise Stop(f"The {self.describe()} was refused: {reason}. Check its login and database.") from None
            raise Transient(f"The {self.describe()} failed: {reason}.") from None


def _frame(lines: str, kinds: dict[str, int]) -> pl.DataFrame:
    schema = dict.fromkeys(map(str, range(len(kinds) + 2)), pl.String)
    cells = pl.read_csv(lines.replace("\\\\", "\\").encode(), has_header=False, schema=schema)
    return cells.select(_spelled(pl.col(str(at)), kind).alias(name) for at, (name, kind) in enumerate(kinds.items(), 1))


def _spelled(cells: pl.Expr, kind: int) -> pl.Expr:
    if kind == _BOOL:
        return cells.replace({"t": "true", "f": "false"})
    if kind in (_TIMESTAMP, _TIMESTAMPTZ):
        return cells.str.replace(" ", "T", literal=True).str.replace(r"[+-]\d\d$", "${0}:00")
    return cells
