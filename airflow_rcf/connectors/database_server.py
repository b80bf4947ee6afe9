"""A database server, named by an Airflow connection or by a connection string as LUSID writes them."""

import json
import re
from typing import TYPE_CHECKING, Any, ClassVar

from airflow_rcf.connectors.contract import Remote
from airflow_rcf.connectors.database import Database
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.secrets import MASK, connection, hide, revealed

if TYPE_CHECKING:
    from airflow.sdk import Connection

_OWN_PARTS = ("host", "port", "schema", "login", "password")
_LOGIN_KEYS = dict.fromkeys(("user", "username", "userid", "uid"), "login") | dict.fromkeys(
    ("password", "pwd"), "password"
)
_IDLE_KEYS = {"pooling", "minpoolsize", "maxpoolsize", "minimumpoolsize", "maximumpoolsize", "commandtimeout"}


class DatabaseServer(Remote, Database):
    connection_type: ClassVar[str]
    string_keys: ClassVar[dict[str, str]]
    """Each key of a connection string, folded, and the part or `extra.<key>` of an Airflow connection that it sets."""

    connection_string: str | None = setting(
        "`Host=…;Database=…`. Its parts override the connection's.", None, published=True, tokens="secrets", repr=False
    )
    credentials_key: str | None = setting(
        "The Airflow connection that holds the login and password for `connectionString`.", None, published=True
    )

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self.connection_id and self.credentials_key:
            validation.error(self.place("credentials_key"), 'Give "connectionId" or "credentialsKey", not both.')
        try:
            self._string_parts()
        except Stop as error:
            validation.error(self.place("connection_string"), str(error))

    def describe(self) -> str:
        return f'{self.title()} connection "{self._id}"' if self._id else f"{self.title()} connection string"

    @property
    def _id(self) -> str | None:
        default = None if self.connection_string else f"{self.connection_type}_default"
        return self.connection_id or self.credentials_key or default

    def account(self) -> "Connection":
        """The connection to give the hook."""
        from airflow.sdk import Connection

        own: dict[str, Any] = {}
        extra = {}
        if self._id:
            stored = connection(self._id)
            own, extra = {name: getattr(stored, name) for name in _OWN_PARTS}, stored.extra_dejson
        for name, value in self._string_parts().items():
            (own if name in _OWN_PARTS else extra)[name.removeprefix("extra.")] = value
        if len(own.get("password") or "") > 4:
            hide(own["password"])
        return Connection(conn_id=self._id or "string", conn_type=self.connection_type, extra=json.dumps(extra), **own)

    def _string_parts(self) -> dict[str, str]:
        text, parts, at = self.connection_string or "", {}, 0
        # What a SECRET: token gave is one value, whatever it holds, unless it is the whole string.
        secrets = "".join(f"{re.escape(secret)}|" for secret in revealed())
        pair = re.compile(
            rf"""([^=;]+)=\s*(?:({secrets}(?!))|"((?:[^"]|"")*)"|'((?:[^']|'')*)'|([^;]*?))\s*(?:;|\Z)[;\s]*"""
        )
        while text[at:] not in ("", MASK):
            found = pair.match(text, at)
            if not found:
                raise Stop('"connectionString" must be written as Key=Value;Key=Value.')
            key, at = fold_key(found[1]), found.end()
            if name := (_LOGIN_KEYS | self.string_keys).get(key):
                quoted = (found[3] or "").replace('""', '"') or (found[4] or "").replace("''", "'")
                parts[name] = found[2] or quoted or found[5] or ""
            elif key not in _IDLE_KEYS:
                # The key is not repeated: it could be the tail of a password with a semicolon in it.
                known = ", ".join([*self.string_keys, "user", "password"])
                raise Stop(f'Part {len(parts) + 1} of "connectionString" has an unknown key. Use: {known}.')
        return parts
