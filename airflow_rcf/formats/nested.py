"""Nested objects as flat records. JSON, XML, APIs and document stores all go through this."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import chain, repeat
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from airflow_rcf.expressions.fields import HIDDEN
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold

MOST_FIELDS = 2000
DEEPEST = 100
OWN_VALUE = ""
"""The key of an object's own value, which an XML element can have beside its attributes."""
_NOTHING: dict[str, Any] = {}


class Numeral(str):
    """A JSON number, as it was written."""

    __slots__ = ()


class Sets(Settings):
    set_delimiter: str = setting("What joins repeated values.", "|", published=True)


class Nesting(Sets):
    flatten_depth: int | None = setting(
        "How many levels below the record become dotted fields. What lies deeper is kept as JSON text. "
        "By default, all.",
        None,
        published=True,
        ge=0,
    )
    flatten_sets: bool = setting(
        "Join repeated values with `setDelimiter`. If false, they are kept as a JSON array.", True, published=True
    )

    def flatten(self, objects: Sequence[Any], source: str) -> pl.DataFrame:
        """A row of text fields for each object. `source` is what messages call their origin."""
        fields: dict[str, pl.Series] = {}
        spellings: dict[str, str] = {}
        for path, texts in self._columns((), objects, source):
            name = ".".join(filter(None, path)) or "value"
            name = f"#{name}" if name.startswith(HIDDEN) else name
            # Records may spell one field in different letter case. Where one record has both, they are two fields.
            first = spellings.setdefault(fold(name), name)
            if first != name and name not in fields and not (fields[first] == texts).count():
                name = first
            other = fields.get(name)
            if other is not None:
                if (other != texts).any():
                    raise Stop(f'{source}: a record has two different values that would both be the field "{name}".')
                texts = texts.fill_null(other)
            fields[name] = texts
            if len(fields) > MOST_FIELDS:
                raise _too_wide(source)
        return pl.DataFrame(fields or None, height=len(objects))

    def _columns(
        self, path: tuple[str, ...], values: Sequence[Any], source: str
    ) -> Iterator[tuple[tuple[str, ...], pl.Series]]:
        """A level at a time, so that the work for each value is done in C."""
        types = set(map(type, values))
        kinds = types - {NoneType}
        has_objects = any(issubclass(kind, dict) for kind in kinds)
        if len(path) > DEEPEST:
            raise Stop(f"{source}: a record is nested over {DEEPEST} levels deep.")
        if kinds <= {str, Numeral}:
            yield path, _series(values)
        elif kinds == {int}:
            yield path, _series([None if value is None else str(value) for value in values])
        elif list in kinds and self.flatten_sets and (self._opens(path) or not _holds_objects(values)):
            sets = [members(value) for value in values]
            rows = pl.Series(list(chain.from_iterable(map(repeat, range(len(sets)), map(len, sets)))), dtype=pl.UInt32)
            for inner, texts in self._columns(path, list(chain.from_iterable(sets)), source):
                yield inner, self._joined(texts, rows)
        elif has_objects and self._opens(path):
            objects = values if types == {dict} else list(map(_as_object, values))
            keys = _keys(objects)
            if len(keys) > MOST_FIELDS:
                raise _too_wide(source)
            for key in keys:
                column = list(map(dict.get, objects, repeat(key)))
                yield from self._columns((*path, str(key)), column, source)
        else:
            yield path, _series([as_text(value) for value in values])

    def _opens(self, path: tuple[str, ...]) -> bool:
        return self.flatten_depth is None or len(path) <= self.flatten_depth

    def _joined(self, texts: pl.Series, rows: pl.Series) -> pl.Series:
        """An empty member keeps its place, so that the fields of one set line up."""
        text = pl.col("text")
        sets = pl.DataFrame({"row": rows.set_sorted(), "text": texts}).group_by("row", maintain_order=True)
        joined = sets.agg(text.fill_null(""), filled=text.count() > 0)
        return joined.select(pl.when("filled").then(text.list.join(self.set_delimiter))).to_series()


def _keys(objects: Sequence[dict[str, Any]]) -> Collection[str]:
    """In the order that they first come. The first object usually has them all, and a set is quicker to prove it."""
    has_all = len(set[str]().union(*objects)) == len(objects[0])
    return objects[0] if has_all else dict.fromkeys(chain.from_iterable(objects))


def _too_wide(source: str) -> Stop:
    return Stop(f"{source}: the records have over {MOST_FIELDS} fields. Check recordPath and flattenDepth.")


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, dict | list | bool):
        return msgspec.json.Encoder(enc_hook=_encode, decimal_format="number").encode(value).decode()
    if isinstance(value, bytes):
        return value.hex()
    return value.isoformat() if isinstance(value, date) else str(value)


def _encode(value: Any) -> Any:
    return msgspec.Raw(value.encode()) if isinstance(value, Numeral) else str(value)


def _series(texts: Sequence[str | None]) -> pl.Series:
    series = pl.Series(texts, dtype=pl.String)
    empty = series == ""
    return series.set(empty, None) if empty.any() else series


def _as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else _NOTHING if value is None else {OWN_VALUE: value}


def members(value: Any) -> list[Any]:
    """The value as a flat set, never empty, so that every record has a row."""
    if type(value) is not list:
        return [value]
    while list in map(type, value):
        value = [member for item in value for member in (item if type(item) is list else [item])]
    return value or [None]


def _holds_objects(values: Sequence[Any]) -> bool:
    return any(isinstance(member, dict) for value in values for member in members(value))
