"""JSON text built a column at a time, with decimals as exact numbers."""

import json
from collections.abc import Iterable

import polars as pl

from airflow_rcf.expressions.dates import format_instants
from airflow_rcf.expressions.numbers import format_numbers


def json_value(values: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Each value as JSON, or null where it is null."""
    if dtype.is_decimal():
        return format_numbers(values)
    if dtype.is_temporal():
        return '"' + format_instants(values) + '"'
    wrapped = pl.struct(v=values).struct.json_encode()
    return pl.when(values.is_not_null()).then(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}"))


def json_object(members: Iterable[tuple[str, pl.Expr]], indent: str | None = None) -> pl.Expr:
    """An object of these keys and JSON texts. A member whose text is null is left out."""
    opening, comma, colon, closing = ("{", ",", ":", "}")
    if indent is not None:
        opening, comma, colon, closing = f"{{\n{indent}  ", f",\n{indent}  ", ": ", f"\n{indent}}}"
    pairs = [pl.lit(json.dumps(key, ensure_ascii=False) + colon) + text for key, text in members]
    if not pairs:
        return pl.lit("{}")
    return pl.concat_str(pl.lit(opening), pl.concat_str(pairs, separator=comma, ignore_nulls=True), pl.lit(closing))
