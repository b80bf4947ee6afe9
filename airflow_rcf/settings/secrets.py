"""Airflow connections, and keeping their secrets out of everything that is written."""

import json
from typing import TYPE_CHECKING
from urllib.parse import quote, quote_plus, unquote, unquote_plus

from airflow_rcf.settings.errors import Stop

if TYPE_CHECKING:
    from airflow.sdk import Connection

MASK = "***"
_revealed: set[str] = set()


def connection(id: str) -> "Connection":
    """The Airflow connection. Its password is hidden from here on."""
    from airflow.sdk import BaseHook
    from airflow.sdk.exceptions import AirflowNotFoundException

    try:
        found = BaseHook.get_connection(id)
    except AirflowNotFoundException:
        raise Stop(f'There is no Airflow connection "{id}". Add it under Admin > Connections.') from None
    # Hiding a very short password that no setting asked for would garble every message.
    if found.password and len(found.password) > 4:
        hide(found.password)
    return found


def reveal(id: str, part: str) -> str:
    """The value of a `SECRET:` token: a connection's `password`, `login`, `host` or `extra.<key>`."""
    found = connection(id)
    value = found.extra_dejson.get(part.removeprefix("extra.")) if part.startswith("extra.") else getattr(found, part)
    if value in (None, ""):
        raise Stop(f'The Airflow connection "{id}" has no {part}.')
    return hide(str(value))


def hide(secret: str) -> str:
    """Have `redact`, and Airflow's logs, put `***` for this text in each spelling that it may be given."""
    from airflow.sdk.log import mask_secret

    in_urls = quote(secret), quote(secret, safe=""), quote_plus(secret), unquote(secret), unquote_plus(secret)
    for spelling in {secret, *in_urls, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}:
        if spelling not in _revealed:
            _revealed.add(spelling)
            mask_secret(spelling)
    return secret


def revealed() -> list[str]:
    """Longest first, so that a secret that holds another is hidden whole."""
    return sorted(_revealed, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in revealed():
        text = text.replace(secret, MASK)
    return text
