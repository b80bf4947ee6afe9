"""What both books do with the rows that they are given."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import polars as pl

from airflow_rcf.books.model import BUNDLE, IDENTIFIER, MESSAGE, SERIES_KEY, Answer, Batches
from airflow_rcf.expressions.dates import INSTANT, format_instants
from airflow_rcf.expressions.numbers import NUMBER, format_numbers

TEXT = pl.String()
PORTFOLIO_NAME = pl.concat_str("scope", "code", separator="/")
INSTRUMENT_COLUMNS = dict.fromkeys(("luid", "name", "type", "currency"), TEXT)
TRANSACTION_COLUMNS: dict[str, pl.DataType] = {
    **dict.fromkeys(("scope", "code", "transaction_id", "type", "luid"), TEXT),
    **dict.fromkeys(("transaction_date", "settlement_date"), INSTANT),
    **dict.fromkeys(("units", "price", "amount", "exchange_rate"), NUMBER),
    **dict.fromkeys(("currency", "price_type", "transaction_currency", "counterparty_id", "source", "group_id"), TEXT),
}
DATED_COLUMNS = {
    name: TRANSACTION_COLUMNS[name] for name in ("scope", "code", "transaction_id", "luid", "transaction_date")
}
INSTANT_COLUMNS: dict[str, pl.DataType] = {"scope": TEXT, "code": TEXT, "effective_at": INSTANT}
LOT_COLUMNS: dict[str, pl.DataType] = {
    **dict.fromkeys(("luid", "currency"), TEXT),
    **dict.fromkeys(("units", "cost", "portfolio_cost", "price"), NUMBER),
    **dict.fromkeys(("purchase_date", "settlement_date"), INSTANT),
}


def with_absent(rows: pl.DataFrame, columns: Mapping[str, pl.DataType]) -> pl.DataFrame:
    return rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in columns.items() if name not in rows)


def named(rows: pl.DataFrame, prefix: str) -> dict[str, str]:
    """The columns that begin with `prefix`, by the rest of their names."""
    return {name.removeprefix(prefix): name for name in rows.columns if name.startswith(prefix)}


def property_columns(rows: pl.DataFrame) -> list[str]:
    return [name for name in rows.columns if "/" in name and not name.startswith("rcf:")]


def lot_keys(lots: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The columns that are sub-holding keys, and those that are properties."""
    names = property_columns(lots)
    keys = [name for name in names if name.startswith("Transaction/")]
    return keys, [name for name in names if name not in keys]


def quote_keys(rows: pl.DataFrame) -> pl.DataFrame:
    return with_absent(rows, {"price_source": TEXT}).select(pl.col(SERIES_KEY).cast(TEXT), "effective_at")


def column_as_text(rows: pl.DataFrame, name: str) -> pl.Expr:
    """A column of any type as text."""
    dtype, values = rows[name].dtype, pl.col(name)
    return (
        format_numbers(values)
        if dtype.is_decimal()
        else format_instants(values)
        if dtype.is_temporal()
        else values.cast(TEXT)
    )


def needs_escapes(values: pl.Series) -> bool:
    """Whether some value, as text, cannot simply be put between quotes in JSON."""
    return values.dtype == TEXT and values.str.contains(r'["\\\x00-\x1f]').any()


def refuse(rows: pl.DataFrame, *faults: pl.Expr) -> tuple[pl.DataFrame, Answer]:
    """The rows for which every fault is null, and the others with their first."""
    judged = rows.with_columns(pl.coalesce(*faults, pl.lit(None, TEXT)).alias(MESSAGE))
    is_sound = judged[MESSAGE].is_null()
    return rows if is_sound.all() else rows.filter(is_sound), Answer("refused", judged.filter(~is_sound))


def told(rows: pl.DataFrame, message: str | pl.Expr) -> pl.DataFrame:
    return rows.with_columns((pl.lit(message) if isinstance(message, str) else message).alias(MESSAGE))


def nothing_to_cancel(rows: pl.DataFrame) -> Answer:
    message = pl.format('There is no transaction "{}" in {} to cancel.', "transaction_id", PORTFOLIO_NAME)
    return Answer("warned", told(rows, message))


def look_up(keys: pl.Expr, pairs: pl.DataFrame) -> pl.Expr:
    """For each key, the second column of the row of `pairs` that begins with it."""
    return keys.replace_strict(pairs[:, 0], pairs[:, 1], default=None, return_dtype=TEXT)


def instrument_faults(
    rows: pl.DataFrame, unique_types: Iterable[str], find: Callable[[str, pl.Series], pl.DataFrame]
) -> list[pl.Expr]:
    """A new instrument needs a name and a unique identifier, and no other instrument may have that."""
    unique = {type: name for type, name in named(rows, IDENTIFIER).items() if type in unique_types}
    is_new = pl.col("luid").is_null()
    has_none = pl.all_horizontal(is_new, *(pl.col(name).is_null() for name in unique.values()))
    faults: list[pl.Expr] = [
        pl.when(has_none).then(pl.lit("A new instrument needs a unique identifier.")),
        pl.when(is_new & pl.col("name").is_null()).then(pl.lit("A new instrument needs a name.")),
    ]
    for type, name in unique.items():
        value = pl.col(name)
        owner = look_up(value, find(type, rows[name]).select("value", "luid"))
        is_taken = (owner.is_not_null() & owner.ne_missing(pl.col("luid"))) | ~value.is_first_distinct()
        faults.append(pl.when(is_taken).then(pl.format(f'The {type} "{{}}" belongs to another instrument.', value)))
    return faults


def repeated_identifiers(rows: pl.DataFrame) -> list[pl.Expr]:
    """An entity is the one that has any of a row's identifiers, so a second row with one would overwrite the first."""
    return [
        pl.when(~pl.col(name).is_first_distinct()).then(taken_identifier(key, name))
        for key, name in named(rows, IDENTIFIER).items()
    ]


def taken_identifier(key: str, column: str) -> pl.Expr:
    return pl.format(f'The {key} "{{}}" belongs to another entity.', column)


def in_larger_batches(batches: Batches, cells: int, multiple: int = 1) -> Iterator[pl.DataFrame]:
    """A write has a fixed cost, a search of the table or a call for each portfolio, so fewer are cheaper.

    Rows beyond a `multiple` wait for the next batch, unless that might split a bundle.
    """
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        waiting.append(batch)
        if sum(one.height * one.width for one in waiting) >= cells:
            rows = pl.concat(waiting, how="diagonal")
            has_bundles = BUNDLE in rows and rows[BUNDLE].count()
            spare = 0 if has_bundles or len(rows) < multiple else len(rows) % multiple
            yield rows[: len(rows) - spare]
            waiting = [rows[-spare:]] if spare else []
    if waiting:
        yield pl.concat(waiting, how="diagonal")
