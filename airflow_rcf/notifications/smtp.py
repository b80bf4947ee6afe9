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

from airflow_rcf.processors.notification import MailSettings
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


def deliver(message: EmailMessage, mail: MailSettings) -> list[str]:
    """Send the message, and give the recipients that the server refused while it took others."""
    server = _server(mail)
    message["From"] = _sender(mail, server)
    with _Hook(server).client() as client:
        return list(client.send_message(message))


def probe(mail: MailSettings) -> None:
    """Logs in as the mail would, and sends nothing."""
    server = _server(mail)
    _sender(mail, server)
    with _Hook(server).client() as client:
        client.noop()


def _sender(mail: MailSettings, server: Connection) -> str:
    sender = next(iter(mail.sender), None) or server.extra_dejson.get("from_email")
    if not sender:
        raise Stop(f'The connection "{server.conn_id}" has no from_email.')
    return str(sender)


def _server(mail: MailSettings) -> Connection:
    if not mail.smtp_host:
        return connection(mail.connection_id or conf.get("rcf", "mail_connection_id"))
    is_tls_port = mail.smtp_port == _TLS_PORT
    extra = {"disable_ssl": not (mail.use_ssl and is_tls_port), "disable_tls": not mail.use_ssl or is_tls_port}
    return Connection(
        conn_id="notification",
        conn_type="smtp",
        host=mail.smtp_host,
        port=mail.smtp_port,
        login=mail.smtp_username,
        password=mail.smtp_password and hide(mail.smtp_password),
        extra=json.dumps(extra),
    )
