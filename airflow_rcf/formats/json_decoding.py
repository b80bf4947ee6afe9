"""JSON as Python objects, with no number made a float and no value lost to a repeated key."""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from airflow_rcf.formats.nested import Numeral

UNREADABLE = (msgspec.DecodeError, RecursionError)
CLASH = object()
"""The key under which an object names the key that it gave two different values."""

decode = msgspec.json.Decoder(float_hook=Numeral).decode
_encode = msgspec.json.Encoder(enc_hook=len).encode


def decode_marking_clashes(text: str) -> tuple[Any, bool]:
    """The document, and whether any of its objects may hold `CLASH`."""
    document = decode(text)
    # msgspec keeps the last of a repeated key, and the one that it drops takes a colon with it.
    escaped = text.count("\\u003a") + text.count("\\u003A") if "\\" in text else 0
    if text.count(":") + escaped == _encode(document).count(b":"):
        return document, False
    return json.loads(text, parse_float=Numeral, object_pairs_hook=_marked), True


def _marked(pairs: list[tuple[str, Any]]) -> dict[Any, Any]:
    members: dict[Any, Any] = dict(pairs)
    clashes = [key for key, value in pairs if members[key] != value]
    return members | {CLASH: clashes[0]} if clashes else members


def take_clash(value: Any) -> str | None:
    """Removes every mark within the value, and explains one of them."""
    members: Iterable[Any]
    if type(value) is dict:
        key, members = value.pop(CLASH, None), value.values()
    elif type(value) is list:
        key, members = None, value
    else:
        return None
    clash = None
    for inner in members:
        clash = take_clash(inner) or clash
    return clash if key is None else f'An object gives the key "{key}" two different values. Which is meant?'
