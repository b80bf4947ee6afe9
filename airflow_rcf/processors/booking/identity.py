"""Which instrument a set of identifiers means, so that none is created twice."""

import hashlib
import re
from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.limits import CURRENCY, ID_CHARACTERS, LONGEST_TEXT, LUID, currency_luids
from airflow_rcf.books.model import IDENTIFIER, MESSAGE
from airflow_rcf.flows.context import StepContext
from airflow_rcf.plans.instruments import IDENTITY
from airflow_rcf.processors.booking.instruments import SEVERAL, InstrumentIndex

_LUID, _NOTHING = pl.col("luid"), pl.lit(None, pl.String)


def identify(rows: pl.DataFrame, scopes: Sequence[str], ctx: StepContext) -> pl.DataFrame:
    """Adds to distinct rows of identifiers: an existing `luid`, an `IDENTITY` that rows of one instrument share,
    a `derived` ClientInternal for a new one that has no unique identifier, and a `MESSAGE` where all that fails.
    """
    types = [name.removeprefix(IDENTIFIER) for name in rows.columns if name != IDENTIFIER + CURRENCY]
    unique = [type for type in types if type in ctx.book.unique_identifier_types() | {LUID}]
    shared = [type for type in types if type not in unique]
    has_unique = pl.any_horizontal(False, *(_value(type).is_not_null() for type in unique))
    has_any = pl.any_horizontal(False, *(_value(type).is_not_null() for type in types))
    cash = [pl.lit(currency_luids(type, rows[IDENTIFIER + type])) for type in types]
    if IDENTIFIER + CURRENCY in rows:
        cash.append(pl.when(~has_any).then(currency_luids(CURRENCY, rows[IDENTIFIER + CURRENCY])))
    rows = rows.with_columns(luid=pl.coalesce(cash), several=_NOTHING)
    rows = rows.with_columns(derived=_derived(rows, shared, ~has_unique))

    def match(type: str, sought: pl.Expr, agreeing: Sequence[str] = ()) -> pl.DataFrame:
        keys = [f"Instrument/default/{other}" for other in agreeing]
        found = InstrumentIndex(ctx, scopes, type, keys).find(
            rows.select(pl.when(_LUID.is_null()).then(sought)).to_series()
        )
        differs = pl.any_horizontal(
            False, *((_value(other) != found[key]).fill_null(False) for other, key in zip(agreeing, keys, strict=True))
        )
        several = pl.format(f'{type} "{{}}" matches several instruments: {{}}.', found["value"], found[SEVERAL])
        return rows.with_columns(
            _LUID.fill_null(pl.when(~differs).then(found["luid"])), pl.col("several").fill_null(several)
        )

    for type in unique:
        rows = match(type, _value(type))
    rows = match("ClientInternal", pl.col("derived"))
    # An instrument with the same ticker and another ISIN is another instrument.
    for at, type in enumerate(shared):
        rows = match(type, pl.when(~has_unique).then(_value(type)), shared[:at])
    no_such_luid = [pl.format('No instrument has the LUID "{}".', _value(LUID))] if LUID in types else []
    no_identifier = pl.when(~has_any).then(pl.lit("The record has no instrument identifier."))
    own = (f"{type}:" + _value(type) for type in unique)
    return rows.with_columns(
        pl.when(_LUID.is_null()).then(pl.coalesce("several", *no_such_luid, no_identifier)).alias(MESSAGE),
        pl.coalesce(_LUID, *own, "ClientInternal:" + pl.col("derived"), pl.lit("")).alias(IDENTITY),
        derived=pl.when(_LUID.is_null()).then("derived"),
    ).drop("several")


def _value(type: str) -> pl.Expr:
    return pl.col(IDENTIFIER + type)


def _derived(rows: pl.DataFrame, types: Sequence[str], is_needed: pl.Expr) -> pl.Series:
    """`<type>-<value>` of the first identifier. A row that lacks it takes it from one with the same next identifier."""
    rows = rows.with_columns(derived=_NOTHING)
    for type in types:
        known = pl.col("derived").drop_nulls().first().over(_value(type))
        named = pl.when(is_needed & _value(type).is_not_null()).then(known.fill_null(f"{type}-" + _value(type)))
        rows = rows.with_columns(pl.col("derived").fill_null(named))
    derived = rows["derived"]
    odd = derived.filter(derived.str.contains(f"[^{ID_CHARACTERS}]") | (derived.str.len_chars() > LONGEST_TEXT))
    return derived.replace({text: _as_id(text) for text in odd})


def _as_id(text: str) -> str:
    """A checksum keeps apart texts that differ only in what an id cannot hold."""
    return f"{re.sub(f'[^{ID_CHARACTERS}]', '_', text)[:100]}-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
