"""Request bodies, built a column at a time from templates.

A template is a dict, a list, a constant, or a Polars expression. Whatever is null, or reads a column that the rows
do not have, is left out.
"""

import json
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any

import polars as pl

from airflow_rcf.books.rows import needs_escapes
from airflow_rcf.formats.json_text import json_value

Template = Any
Pieces = list[str | pl.Series]
"""Texts that follow one another. A row that is null in any of them has no text."""


@dataclass(frozen=True)
class If:
    """A part that is sent only where `column` has a value."""

    column: str
    template: Template


@dataclass(frozen=True)
class Verbatim:
    """A part that is JSON text already."""

    text: pl.Expr


@dataclass(frozen=True)
class Prepared:
    """A template whose values are spelled out already. Its parts are texts, and the columns that hold the rest."""

    parts: list[str | pl.Expr]


def prepare(template: Template, rows: pl.DataFrame) -> tuple[Prepared, pl.DataFrame]:
    """The template, and the rows with the columns that it reads. Far cheaper for many requests at once than each."""
    pieces = {f"rcf:piece:{at}": piece for at, piece in enumerate(_pieces(template, rows))}
    columns = [piece.alias(name) for name, piece in pieces.items() if isinstance(piece, pl.Series)]
    parts = [piece if isinstance(piece, str) else pl.col(name) for name, piece in pieces.items()]
    return Prepared(parts), rows.with_columns(columns)


def render(template: Template, rows: pl.DataFrame) -> pl.Series:
    """The JSON text of each row."""
    return _joined(_pieces(template, rows), len(rows))


def render_keyed(template: Template, rows: pl.DataFrame) -> bytes:
    """One object, with each row under its position."""
    items = _joined([_openings(len(rows)), *_pieces(template, rows)], len(rows))
    body: bytes = items.append(pl.Series(["}"])).str.join("").cast(pl.Binary).item()
    return body


@lru_cache(maxsize=16)
def _openings(count: int) -> pl.Series:
    """What comes before each item of an object."""
    at = pl.int_range(count)
    return pl.select(pl.format('{}"{}":', pl.when(at == 0).then(pl.lit("{")).otherwise(pl.lit(",")), at)).to_series()


def positions(rows: pl.DataFrame) -> pl.Series:
    return pl.int_range(len(rows), eager=True).cast(pl.String)


def _pieces(template: Template, rows: pl.DataFrame) -> Pieces:
    """They are joined once, at the end, since joining at each level of nesting copies the text again."""
    match template:
        case dict():
            members = ((json.dumps(key) + ":", _pieces(part, rows)) for key, part in template.items())
            return ["{", *_listed([[key, *pieces] for key, pieces in members if pieces], len(rows)), "}"]
        case list():
            return ["[", *_listed([pieces for part in template if (pieces := _pieces(part, rows))], len(rows)), "]"]
        case If(column, part):
            if column not in rows or rows[column].null_count() == len(rows):
                return []
            pieces = _pieces(part, rows)
            return [*pieces, _gate(rows[column])] if pieces and rows[column].has_nulls() else pieces
        case Prepared(parts):
            return [part if isinstance(part, str) else rows[part.meta.output_name()] for part in parts]
        case Verbatim(text):
            return [rows.select(text).to_series()]
        case pl.Expr():
            is_there = all(name in rows for name in template.meta.root_names())
            return _value(rows.select(template).to_series()) if is_there else []
        case _:
            return [] if template is None else [json.dumps(template)]


def _value(values: pl.Series) -> Pieces:
    if values.null_count() == len(values):
        return []
    is_constant = values.eq_missing(values.head(1)).all()
    if not is_constant and values.dtype == pl.String and not needs_escapes(values):
        return ['"', values, '"']
    texts = pl.select(json_value(pl.lit(values.head(1) if is_constant else values), values.dtype)).to_series()
    return [texts.item() if is_constant else texts]


def _gate(values: pl.Series) -> pl.Series:
    """No text, and null where the values are."""
    return pl.select(pl.when(values.is_not_null()).then(pl.lit(""))).to_series()


def _listed(members: list[Pieces], count: int) -> Pieces:
    """With commas between. Those that some rows lack go last."""
    pieces: Pieces = []
    optional = []
    for member in members:
        if any(isinstance(piece, pl.Series) and piece.has_nulls() for piece in member):
            optional.append(_joined([",", *member], count).fill_null(""))
        else:
            pieces += [",", *member]
    if pieces or not optional:
        return [*pieces[1:], *optional]
    return [_joined([*optional], count).str.strip_prefix(",")]


def _joined(pieces: Pieces, count: int) -> pl.Series:
    parts: list[pl.Expr] = []
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        alike = list(run)
        parts += [pl.lit("".join(map(str, alike)))] if is_text else map(pl.lit, alike)
    return pl.DataFrame(height=count).with_columns(pl.concat_str(parts).alias("body")).to_series()
