"""Date arithmetic in formulas. A period is ISO 8601 text in days and smaller units, such as P2D."""

import polars as pl

from airflow_rcf.expressions.arithmetic import calculate
from airflow_rcf.expressions.dates import format_instants, read_dates
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.expressions.values import Value, choose

_PERIOD = r"^(-)?P(?:([0-9]{1,5})W)?(?:([0-9]{1,6})D)?(?:T(?:([0-9]{1,6})H)?(?:([0-9]{1,6})M)?(?:([0-9]{1,9})S)?)?$"
_SECONDS = {2: 604800, 3: 86400, 4: 3600, 5: 60, 6: 1}


def where_dated(left: Value, symbol: str, right: Value, numeric: Value) -> Value:
    """The `numeric` result, except where the operands are dates or periods."""
    if numeric.errors is None or symbol not in "+-/" or left.is_number or right.is_number:
        return numeric
    a, b = (pl.lit(read_dates(side).data) for side in (left, right))
    p, q = (_seconds(pl.lit(side.trimmed)) for side in (left, right))
    if symbol == "/":
        top, bottom = (
            Value(pl.select(side.cast(NUMBER)).to_series(), name=n.name) for side, n in ((p, left), (q, right))
        )
        return choose([(~top.is_empty & ~bottom.is_empty, calculate(top, "/", bottom))], numeric)
    sign = 1 if symbol == "+" else -1
    moved = pl.coalesce(a + pl.duration(seconds=q * sign), b + pl.duration(seconds=p) if sign > 0 else None)
    span = pl.coalesce(p + q * sign, (a - b).dt.total_seconds() if sign < 0 else None)
    result = pl.select(pl.coalesce(format_instants(moved).str.strip_suffix("T00:00:00Z"), _spell(span))).to_series()
    return choose([(result.is_not_null(), Value(result))], numeric)


def _seconds(text: pl.Expr) -> pl.Expr:
    parts = (text.str.extract(_PERIOD, group).cast(pl.Int64) * size for group, size in _SECONDS.items())
    sign = pl.when(text.str.starts_with("-")).then(-1).otherwise(1)
    return pl.when(text.str.contains(_PERIOD) & text.str.contains("[0-9]")).then(pl.sum_horizontal(parts) * sign)


def _spell(seconds: pl.Expr) -> pl.Expr:
    days, rest = seconds.abs() // 86400, seconds.abs() % 86400
    sign = pl.when(seconds < 0).then(pl.lit("-")).otherwise(pl.lit(""))
    return pl.format("{}P{}D{}", sign, days, pl.when(rest > 0).then(pl.format("T{}S", rest)).otherwise(pl.lit("")))
