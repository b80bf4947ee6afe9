"""Records as the DataFrames that users' own code takes and gives."""

from decimal import Decimal
from typing import Any

import polars as pl

from airflow_rcf.expressions.dates import INSTANT, format_instants
from airflow_rcf.expressions.errors import null_unless
from airflow_rcf.expressions.fields import HIDDEN
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.expressions.values import Value
from airflow_rcf.settings.errors import Stop

ERROR_FIELD = "_Error"


def to_user(frame: pl.DataFrame, as_polars: bool) -> Any:
    """Text stays text, and computed numbers are `Decimal`."""
    return frame if as_polars else frame.to_pandas()


def from_user(frame: Any, maker: str) -> dict[str, Value]:
    if isinstance(frame, pl.DataFrame):
        columns = frame.to_dict()
    elif type(frame).__name__ == "DataFrame":
        columns = {str(name): _from_pandas(column) for name, column in frame.items()}
    else:
        raise Stop(f"{maker} must return a pandas or Polars DataFrame, not {type(frame).__name__}.")
    return {name: _as_value(column, maker) for name, column in columns.items() if not name.startswith(HIDDEN)}


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype != object:
        return pl.Series(column)
    is_number = column.dropna().map(lambda cell: isinstance(cell, Decimal | float | int) and not isinstance(cell, bool))
    texts = pl.Series(column.map(str, na_action="ignore").astype("string"))
    numbers = texts.cast(NUMBER, strict=False)
    return numbers if is_number.all() and numbers.null_count() == texts.null_count() else texts


def _as_value(column: pl.Series, maker: str) -> Value:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise Stop(f'{maker} returned the column "{column.name}" as {column.dtype}. Give text, numbers or dates.')
    if isinstance(column.dtype, pl.Datetime):
        column = pl.select(format_instants(pl.lit(column).dt.convert_time_zone("UTC").cast(INSTANT))).to_series()
        column = column.str.strip_suffix("T00:00:00Z")
    # A float goes by its shortest spelling, so that 0.1 is 0.1.
    text = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String)
    numbers = text.cast(NUMBER, strict=False) if column.dtype.is_numeric() else None
    return Value(
        numbers if numbers is not None and numbers.null_count() == text.null_count() else null_unless(text, text != "")
    )
