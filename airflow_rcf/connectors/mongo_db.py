"""MongoDB."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from decimal import Decimal
from itertools import islice
from typing import Annotated, Any, ClassVar

import polars as pl
from pydantic import BeforeValidator

from airflow_rcf.connectors.contract import Payload, ReadRequest, Remote
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.formats.contract import LINE
from airflow_rcf.formats.nested import Nesting
from airflow_rcf.settings.errors import Stop, Transient, suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.secrets import connection

_BATCH = 20_000
Document = Annotated[
    dict[str, Any],
    BeforeValidator(lambda given: json.loads(given, parse_float=Decimal) if isinstance(given, str) else given),
]


class MongoDB(Remote, Nesting):
    """The documents of the collection `path`, with nested fields dotted. Needs the extra `mongo`."""

    aliases: ClassVar = ("Mongo",)
    has_columns = False
    selected_by = ("database", "filter")

    connection_id: str = setting("An Airflow connection of type `mongo`.", "mongo_default")
    database: str | None = setting("The database, if not the connection's schema.", None)
    filter: Document = setting(
        'Which documents to read, in Extended JSON: `{"asOf": {"$date": "{{COBDATE:yyyy-MM-dd}}T00:00:00Z"}}`.',
        {},
        also=("query",),
    )
    projection: Document = setting("Which fields to read. By default, all.", {})
    sort: Document = setting("The order of the records.", {"_id": 1})

    def probe(self, environment: Environment) -> None:
        with self._open() as database:
            database.list_collection_names(authorizedCollections=True, nameOnly=True)

    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        with self._open() as database:
            known = database.list_collection_names(authorizedCollections=True, nameOnly=True)
            name = f"{database.name}.{request.path}"
            if request.path not in known:
                raise Stop(f"There is no collection {name} ({self.describe()}).{suggest(request.path, known)}")
            yield Payload(name, rows=self._rows(database[request.path], name))

    def _rows(self, collection: Any, name: str) -> Iterator[pl.DataFrame]:
        count = 0
        wanted, projection, order = map(_as_bson, (self.filter, self.projection, self.sort))
        with self._explained(), collection.find(wanted, projection or None, sort=order, allow_disk_use=True) as found:
            while documents := list(islice(found, _BATCH)):
                yield self.flatten(documents, name).with_row_index(LINE, count + 1)
                count += len(documents)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            from airflow.providers.mongo.hooks.mongo import MongoHook
            from bson import CodecOptions, DatetimeConversion
        except ImportError:
            raise Stop('MongoDB needs an extra: pip install "airflow-rcf[mongo]".') from None

        stored = connection(self.connection_id)
        if stored.conn_type != "mongo" or not (name := self.database or stored.schema):
            raise Stop(f'The {self.describe()} must be of type mongo, and it or "database" must name the database.')
        options: Any = CodecOptions(
            tz_aware=True, tzinfo=UTC, uuid_representation=4, datetime_conversion=DatetimeConversion.DATETIME_CLAMP
        )
        with self._explained(), MongoHook(self.connection_id) as hook:
            hook.extras = {"socketTimeoutMS": 600_000} | hook.extras
            yield hook.get_conn().get_database(name, options)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from pymongo import errors

        try:
            yield
        except (errors.ConnectionFailure, errors.CursorNotFound) as error:
            raise Transient(f"The {self.describe()} failed: {str(error).partition(' (configured')[0]}.") from None
        except errors.PyMongoError as error:
            reason = str(error).partition(", full error")[0].rstrip(".")
            raise Stop(f'The {self.describe()} was refused: {reason}. Check its login, and "filter".') from None


def _as_bson(document: dict[str, Any]) -> Any:
    from bson import json_util
    from bson.errors import BSONError

    try:
        # As in Extended JSON, a bare fraction is a double, and {"$numberDecimal": "0.1"} is exact.
        return json_util.loads(json.dumps(document, default=float))
    except (BSONError, ValueError, TypeError, ArithmeticError) as error:
        raise Stop(f"{json.dumps(document, default=str)} is not Extended JSON: {error}") from None
