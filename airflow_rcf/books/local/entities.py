"""The local book's legal and custom entities, datasets and tasks."""

from collections.abc import Mapping, Sequence

import msgspec
import polars as pl

from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import write_properties
from airflow_rcf.books.model import FIELD, IDENTIFIER, Answer, Field, Property, TypeDefinition
from airflow_rcf.books.rows import TEXT, look_up, named, refuse, repeated_identifiers, taken_identifier, with_absent
from airflow_rcf.formats.json_text import json_object, json_value

LEGAL_ENTITY = "LegalEntity"
_SERIES = ("series_scope", "entity_type", "entity_scope", "identifier_scope", "identifier_type", "identifier_value")


def fields(book: Session, name: str) -> list[Field] | None:
    found = book.run("SELECT fields FROM shapes WHERE name = ?", name)
    return msgspec.json.decode(found.item(), type=list[Field]) if found.height else None


def define(book: Session, name: str, shape: TypeDefinition) -> None:
    if fields(book, name) is None:
        book.run("INSERT INTO shapes VALUES (?, ?)", name, msgspec.json.encode(shape.fields).decode())


def upsert(book: Session, type: str, rows: pl.DataFrame, properties: Sequence[Property]) -> list[Answer]:
    """An entity is the one that has any of the row's identifiers."""
    identifiers = named(rows, IDENTIFIER)
    sql = "SELECT value, id FROM entity_identifiers WHERE type = ? AND key = ?"
    owners = [look_up(pl.col(name), book.run(sql, type, key)) for key, name in identifiers.items()]
    last = book.run("SELECT coalesce(max(id::BIGINT), 0) FROM entities").item()
    id = pl.coalesce(*owners, (pl.int_range(1, pl.len() + 1) + last).cast(TEXT))
    clashes = [(owner != id) | ~id.is_first_distinct() & owner.is_not_null() for owner in owners]
    faults = (
        pl.when(clash).then(taken_identifier(key, name))
        for clash, (key, name) in zip(clashes, identifiers.items(), strict=True)
    )
    rows, refused = refuse(rows, *faults, *repeated_identifiers(rows))
    stored = rows.with_columns(id=id, type=pl.lit(type))
    book.replace("entities", book.shaped("entities", stored, fields=_typed(rows, named(rows, FIELD))), "id")
    for key, name in identifiers.items():
        given = stored.select("id", "type", key=pl.lit(key), value=name).drop_nulls()
        book.replace("entity_identifiers", given, "id", "key")
    write_properties(book, stored, "entity:" + pl.col("id"), properties)
    return [Answer("accepted", rows), refused]


def upsert_data_points(book: Session, scope: str, code: str, rows: pl.DataFrame, keys: Sequence[str]) -> Answer:
    columns = named(rows, FIELD)
    points = book.shaped(
        "data_points",
        with_absent(rows, dict.fromkeys(_SERIES, TEXT)),
        scope=pl.lit(scope),
        code=pl.lit(code),
        keys=_typed(rows, {key: columns.pop(key) for key in keys}),
        fields=_typed(rows, columns),
    )
    book.replace("data_points", points, "scope", "code", *_SERIES, "keys", "effective_at")
    return Answer("accepted", rows)


def create_tasks(book: Session, scope: str, code: str, rows: pl.DataFrame) -> Answer:
    tasks = book.shaped("tasks", rows, scope=pl.lit(scope), code=pl.lit(code), fields=_typed(rows, named(rows, FIELD)))
    book.run("INSERT INTO tasks BY NAME FROM new ANTI JOIN tasks USING (scope, code, correlation_id)", new=tasks)
    return Answer("accepted", rows)


def _typed(rows: pl.DataFrame, columns: Mapping[str, str]) -> pl.Expr:
    """A JSON object in which numbers and truth values are not text."""
    return json_object((key, json_value(pl.col(name), rows.schema[name])) for key, name in sorted(columns.items()))
