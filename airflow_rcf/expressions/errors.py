"""An error is a value: a column of messages that is null where all is well, or None when all is well everywhere."""

import polars as pl

Errors = pl.Series | None
_LONGEST_QUOTE = 300


def complain(where: pl.Series, *parts: str | pl.Series) -> Errors:
    """A message, joined from `parts`, for each row where `where` is true."""
    if not where.any():
        return None
    shown = [pl.lit(part) if isinstance(part, str) else _shortened(part) for part in parts]
    return pl.select(pl.when(where).then(pl.concat_str(shown, ignore_nulls=True))).to_series()


def _shortened(part: pl.Series) -> pl.Expr:
    return pl.lit(part).cast(pl.String).str.head(_LONGEST_QUOTE)


def first_of(*errors: Errors) -> Errors:
    present = [error for error in errors if error is not None]
    if len(present) < 2:
        return present[0] if present else None
    return pl.select(pl.coalesce(present)).to_series()


def errors_where(errors: Errors, where: pl.Series) -> Errors:
    """The errors of the rows that use the value. An untaken branch fails nothing."""
    if errors is None:
        return None
    kept = null_unless(errors, where)
    return kept if kept.null_count() < len(kept) else None


def null_unless(values: pl.Series, where: pl.Series) -> pl.Series:
    """The values, with null wherever `where` is not true."""
    return values.zip_with(where, values.clear(1))


def null_if_error(values: pl.Series, errors: Errors) -> pl.Series:
    return values if errors is None else null_unless(values, errors.is_null())


def repeat(value: object, count: int, dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    return pl.Series([value], dtype=dtype).new_from_index(0, count)
