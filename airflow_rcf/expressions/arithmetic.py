"""Exact arithmetic in which a result that does not fit fails its own record."""

import operator
from collections.abc import Callable
from decimal import Context, Decimal, DecimalException
from typing import Any

import polars as pl

from airflow_rcf.expressions.errors import complain, first_of, null_unless
from airflow_rcf.expressions.numbers import LIMIT, NUMBER, TOO_LARGE
from airflow_rcf.expressions.values import Value

_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}
_SURELY_FITS = LIMIT * (1 - 1e-12)
_WIDE = Context(prec=80, Emax=100)
_LAST_PLACE = Decimal("1e-18")


def calculate(left: Value, symbol: str, right: Value) -> Value:
    """`left symbol right`, half-even to 18 places. An empty operand gives an empty result."""
    left, right = left.number, right.number
    a, b, errors = left.data, right.data, first_of(left.errors, right.errors)
    if symbol == "/":
        by_zero = (b == 0) & a.is_not_null()
        errors = first_of(errors, complain(by_zero, f"{right.name} is zero, and {left.name} is divided by it."))
        b = null_unless(b, b != 0)
    result = _by_pair(a, b, _WIDE.power) if symbol == "^" else _apply(a, b, symbol)
    if result.null_count() > 0:
        has_no_result = result.is_null() & a.is_not_null() & b.is_not_null()
        why = f"is not a real number, or {TOO_LARGE}" if symbol == "^" else TOO_LARGE
        errors = first_of(
            errors,
            complain(has_no_result, left.text, f" {symbol} ", right.text, f" {why}.") if has_no_result.any() else None,
        )
    return Value(result, errors, name=f"{left.name} {symbol} {right.name}")


def _apply(a: pl.Series, b: pl.Series, symbol: str) -> pl.Series:
    operation = _OPERATIONS[symbol]
    try:
        return pl.select(operation(pl.lit(a), pl.lit(b))).to_series()
    except pl.exceptions.PolarsError:
        # Polars raises for the whole column, so the rows that may overflow are done apart.
        size = operation(a.cast(pl.Float64), b.cast(pl.Float64)).abs()
        fits = size < _SURELY_FITS
        result = pl.select(operation(pl.lit(null_unless(a, fits)), pl.lit(b))).to_series()
        exact = {"+": _WIDE.add, "-": _WIDE.subtract, "*": _WIDE.multiply, "/": _WIDE.divide}[symbol]
        return result.zip_with(fits, _by_pair(null_unless(a, ~fits & (size < 2 * LIMIT)), b, exact))


def _by_pair(a: pl.Series, b: pl.Series, operation: Callable[[Decimal, Decimal], Decimal]) -> pl.Series:
    """For what Polars cannot do exactly: once for each distinct pair."""

    def attempt(x: Decimal, y: Decimal) -> Decimal | None:
        try:
            result = operation(x, y).quantize(_LAST_PLACE, context=_WIDE)
        except DecimalException:
            return None
        return result if result.adjusted() < 20 else None

    rows = pl.DataFrame({"a": a, "b": b})
    pairs = rows.drop_nulls().unique()
    pairs = pairs.with_columns(result=pl.Series([attempt(x, y) for x, y in pairs.iter_rows()], dtype=NUMBER))
    return rows.join(pairs, on=["a", "b"], how="left", maintain_order="left")["result"]


def sum_overflows(numbers: pl.Expr) -> pl.Expr:
    """Whether a group's sum may not fit. Ask first: a grouped sum of decimals wraps without a word."""
    return numbers.cast(pl.Float64).abs().sum() >= _SURELY_FITS
