"""Hands a mail to an SMTP server."""

import json
import smtplib
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage
from typing import Any

from airflow.providers.smtp.hooks.smtp import SmtpHook
from airflow.sdk import Connection, conf
from airflow.sdk.exceptions import AirflowException

from airflow_rcf.processors.notification import Letter
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.secrets import connection, hide

_TLS_PORT = 465


class _Hook(SmtpHook):
    """Airflow's hook logs in. It can send neither plain text nor an attachment that is not on disk."""

    def __init__(self, server: Connection) -> None:
        super().__init__(server.conn_id)
        self._server = server

    def get_connection(self, conn_id: str) -> Any:  # type: ignore[override]
        return self._server

    @contextmanager
    def client(self) -> Iterator[smtplib.SMTP]:
        try:
            with self:
                assert isinstance(self._smtp_client, smtplib.SMTP)
                yield self._smtp_client
        except (OSError, AirflowException) as error:
            raise Transient(f"The mail server {self._server.host}:{self._server.port} failed: {error}") from None


def deliver(message: EmailMessage, letter: Letter) -> list[str]:
    """Gives the recipients that the server refused while it took others."""
    message["From"] = _sender(letter, server := _server(letter))
    with _Hook(server).client() as client:
        return list(client.send_message(message))


def probe(letter: Letter) -> None:
    """Logs in as the letter would, and sends nothing."""
    _sender(letter, server := _server(letter))
    with _Hook(server).client() as client:
        client.noop()


def _sender(letter: Letter, server: Connection) -> str:
    if not (sender := next(iter(letter.sender), None) or server.extra_dejson.get("from_email")):
        raise Stop(f'The connection "{server.conn_id}" has no from_email.')
    return str(sender)


def _server(letter: Letter) -> Connection:
    if not letter.smtp_host:
        return connection(letter.connection_id or conf.get("rcf", "mail_connection_id"))
    is_tls_port = letter.smtp_port == _TLS_PORT
    extra = {"disable_ssl": not (letter.use_ssl and is_tls_port), "disable_tls": not letter.use_ssl or is_tls_port}
    return Connection(
        conn_id="notification",
        conn_type="smtp",
        host=letter.smtp_host,
        port=letter.smtp_port,
        login=letter.smtp_username,
        password=letter.smtp_password and hide(letter.smtp_password),
        extra=json.dumps(extra),
    )
