"""How the local book stores properties: always as text."""

import json
from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.local.database import Session
from airflow_rcf.books.model import FROM, UNTIL, Property
from airflow_rcf.books.rows import TEXT, column_as_text, look_up, needs_escapes
from airflow_rcf.expressions.dates import INSTANT
from airflow_rcf.formats.json_text import json_value


def as_object(rows: pl.DataFrame, keys: Sequence[str]) -> pl.Expr:
    """These columns as one JSON object. Its keys are sorted, so that equal objects are equal texts."""
    is_sparse = bool(keys) and rows[min(keys)].has_nulls()
    members = []
    for at, key in enumerate(sorted(keys)):
        name, text = (
            ("," if at or is_sparse else "") + json.dumps(key, ensure_ascii=False) + ":",
            column_as_text(rows, key),
        )
        pieces = [pl.lit(name + '"'), text, pl.lit('"')]
        if needs_escapes(rows[key]):
            pieces = [pl.lit(name), json_value(text, TEXT)]
        members += [pl.concat_str(pieces).fill_null("")] if rows[key].has_nulls() else pieces
    whole = pl.concat_str(pl.lit("{"), *members, pl.lit("}"))
    return whole.str.replace(r"^\{,", "{") if is_sparse else whole


def unpacked(objects: pl.Series) -> list[pl.Series]:
    """A column for each key that any of these JSON objects has, in the order of the keys."""
    if (objects == "{}").all():
        return []
    if objects.to_frame().select(pl.first().approx_n_unique() > pl.len() // 10).item():
        return _decoded(objects)
    distinct = objects.drop_nulls().unique()
    places = objects.cast(pl.Enum(distinct)).to_physical()
    return [column.gather(places) for column in _decoded(distinct)]


def _decoded(objects: pl.Series) -> list[pl.Series]:
    rows, text = objects.to_frame("text").lazy(), pl.col("text")
    # Every value is text, so a key follows every fourth quote. Polars takes ten times as long to infer them.
    plain = text.str.replace_all(r"\\.", "") if objects.str.contains("\\", literal=True).any() else text
    most = rows.select(plain.str.count_matches('"', literal=True).max()).collect(engine="streaming").item()
    pieces = rows.select(plain.str.split_exact('"', most).struct.unnest()).select(pl.nth(range(1, most, 4)))
    keys = pieces.unique().collect(engine="streaming").unpivot()["value"].drop_nulls().unique().sort()
    members = text.str.json_decode(pl.Struct(dict.fromkeys(keys, TEXT))).struct.unnest()
    return rows.select(members).collect(engine="streaming").get_columns()


def write_properties(book: Session, rows: pl.DataFrame, owner: pl.Expr, properties: Sequence[Property]) -> None:
    for key in (property.key for property in properties):
        since, until = (pl.col(key + end) if key + end in rows else pl.lit(None, INSTANT) for end in (FROM, UNTIL))
        values = rows.select(
            owner=owner, key=pl.lit(key), value=column_as_text(rows, key), effective_from=since, effective_until=until
        )
        values = values.drop_nulls("value").unique(["owner", "effective_from"], keep="first")
        book.replace("properties", values, "owner", "key", "effective_from")


def with_properties(book: Session, rows: pl.DataFrame, owner: pl.Expr, keys: Sequence[str]) -> pl.DataFrame:
    for key in dict.fromkeys(keys):
        values = book.run(
            """SELECT owner, value FROM latest_properties WHERE key = $1
            UNION ALL SELECT luid, value FROM identifiers WHERE 'Instrument/default/' || type = $1""",
            key,
        )
        rows = rows.with_columns(look_up(owner, values).alias(key))
    return rows
