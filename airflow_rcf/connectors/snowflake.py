"""Snowflake."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import polars as pl

from airflow_rcf.connectors.database import Runner
from airflow_rcf.connectors.database_server import DatabaseServer
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.sql import Parameter, Statement, Use
from airflow_rcf.expressions.dates import format_instants
from airflow_rcf.expressions.fields import column
from airflow_rcf.settings.errors import Stop, Transient

_CANCELLED = (604, 630)


class Snowflake(DatabaseServer):
    """A query's rows, fetched as Arrow batches with their numbers as decimals."""

    connection_type = "snowflake"
    has_backslashes = True
    string_keys = {
        "account": "extra.account",
        "host": "extra.host",
        "port": "extra.port",
        "scheme": "extra.protocol",
        "database": "extra.database",
        "db": "extra.database",
        "schema": "schema",
        "warehouse": "extra.warehouse",
        "role": "extra.role",
        "authenticator": "extra.authenticator",
        "privatekeyfile": "extra.private_key_file",
    }

    @contextmanager
    def connect(self, environment: Environment) -> Iterator[Runner]:
        from airflow.providers.snowflake.hooks.snowflake import SnowflakeHook

        account = self.account()
        options = {"paramstyle": "qmark", "arrow_number_to_decimal": True, "login_timeout": 30}
        options |= {key: value for key, value in account.extra_dejson.items() if key == "protocol"}

        class Hook(SnowflakeHook):
            @classmethod
            def get_connection(cls, conn_id: str) -> Any:
                return account if conn_id == account.conn_id else super().get_connection(conn_id)

            def _get_conn_params(self) -> dict[str, Any]:
                return {**super()._get_conn_params(), **options}

        with self._explained(is_login=True):
            database = Hook(account.conn_id).get_conn()
        with closing(database):
            yield partial(self._run, database)

    def _run(self, database: Any, statement: Statement) -> Iterator[pl.DataFrame]:
        values: list[Parameter] = []

        def placeholder(use: Use, value: Parameter) -> str:
            members: list[Any] = value if isinstance(value, list) else [value]
            values.extend(members)
            # SQL has no empty list, and nothing is NOT IN (NULL).
            marks = ", ".join("?" * len(members)) or ("SELECT NULL WHERE FALSE" if use.test else "NULL")
            return f" {use.test} ({marks})" if use.test else marks

        sql = statement.render(placeholder)
        with self._explained(), database.cursor() as cursor:
            cursor.execute(sql, values, timeout=self.query_timeout)
            names = [described.name for described in cursor.description]
            self.check_columns(names)
            yield pl.DataFrame(schema=dict.fromkeys(names, pl.String))
            for table in cursor.fetch_arrow_batches(force_microsecond_precision=True):
                frame = pl.DataFrame(table)
                yield frame.select(_spelled(column(name), dtype) for name, dtype in frame.schema.items())

    @contextmanager
    def _explained(self, is_login: bool = False) -> Iterator[None]:
        from snowflake.connector import errors

        try:
            yield
        except errors.Error as error:
            reason = " ".join((error.raw_msg or str(error)).split()).rstrip(".")
            if error.errno in _CANCELLED:
                raise Transient(
                    f'{self.subject} was cancelled, or took over {self.query_timeout} s ("queryTimeout").'
                ) from None
            if is_login and type(error) in (errors.DatabaseError, errors.ProgrammingError, errors.ForbiddenError):
                raise Stop(f"The {self.describe()} was refused: {reason}. Check its account and login.") from None
            if isinstance(error, errors.ProgrammingError | errors.NotSupportedError):
                raise Stop(f"{self.subject} was refused ({self.describe()}): {reason}.") from None
            raise Transient(f"The {self.describe()} failed: {reason}.") from None
        except OSError as error:
            raise Transient(f"The {self.describe()} failed: {error}.") from None


def _spelled(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if isinstance(dtype, pl.Datetime):
        instants = format_instants(cells.dt.convert_time_zone("UTC") if dtype.time_zone else cells)
        return instants if dtype.time_zone else instants.str.strip_suffix("Z")
    return cells.bin.encode("hex") if dtype == pl.Binary else cells.cast(pl.String)
