"""Reading numbers as people write them, into exact decimals."""

from decimal import Decimal
from enum import IntEnum
from functools import lru_cache

import polars as pl

from airflow_rcf.expressions.errors import Errors, complain, repeat

NUMBER = pl.Decimal(38, 18)
LIMIT = 1e20
TOO_LARGE = "does not fit in 20 digits before the point"


class DecimalStyle(IntEnum):
    """What is known of a file's decimal separator."""

    UNSTATED = 0
    POINT = 1
    SUSPECT = 2
    """Unstated, in a file separated by semicolons, where a point may well group thousands."""
    COMMA = 3


_SYMBOL = r"\s*[$€£¥₹]\s*"
_BODY = r"[0-9.,](?:[0-9.,'’\s]*[0-9.,])?(?:[eE][+-]?[0-9]+)?"
_SIGNED = rf"^(?:[+-]?\s*{_BODY}|{_BODY}\s*[+-]|\(\s*{_BODY}\s*\))$"


def _grouped(group: str, point: str) -> str:
    thousands = rf"[1-9][0-9]{{0,2}}(?:(?:[{group}][0-9]{{3}})+|(?:['’\s][0-9]{{3}})+)"
    lakhs = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    return rf"^(?:(?:[0-9]+|{thousands}|{lakhs})(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][+-]?[0-9]+)?$"


@lru_cache(4096)
def plain_number(text: str) -> Decimal | None:
    """A number written in a definition, where the separator is always a point."""
    number: Decimal | None = pl.Series([text.strip()]).cast(NUMBER, strict=False).item()
    return number


def read_numbers(text: pl.Series, decimal_style: pl.Series | None, name: str) -> tuple[pl.Series, Errors]:
    """The numbers, with null for blanks, and why any other text is not one."""
    numbers = text.cast(NUMBER, strict=False)
    is_odd = numbers.is_null() & text.is_not_null()
    if decimal_style is not None and (point_may_group := decimal_style >= DecimalStyle.SUSPECT).any():
        is_odd |= point_may_group & text.str.contains(".", literal=True)
    if not is_odd.any():
        return numbers, None
    rows = is_odd.arg_true()
    styles = DecimalStyle.UNSTATED if decimal_style is None else decimal_style.gather(rows)
    odd = _read_odd(pl.DataFrame({"text": text.gather(rows)}).with_columns(decimal_style=pl.lit(styles)))
    numbers = numbers.scatter(rows, odd["number"])
    faults = repeat(None, len(text), pl.String).scatter(rows, odd["fault"])
    return numbers, complain(faults.is_not_null(), f'{name} "', text, '" ', faults, ".")


def _read_odd(odd: pl.DataFrame) -> pl.DataFrame:
    """Only what a plain cast cannot read comes here, since this is ten times dearer."""
    text, body, decimal_style, number = (pl.col(name) for name in ("text", "body", "decimal_style", "number"))
    bare = text.str.strip_chars().str.replace("−", "-", literal=True)
    bare = bare.str.replace(rf"^([(+-]?){_SYMBOL}", "${1}").str.replace(rf"{_SYMBOL}([)+-]?)$", "${1}")
    comma = decimal_style == DecimalStyle.COMMA
    as_point, as_comma = body.str.contains(_grouped(",", ".")), body.str.contains(_grouped(".", ","))
    unstated = decimal_style.is_in([DecimalStyle.UNSTATED, DecimalStyle.SUSPECT])
    either = (unstated & body.str.contains(r"^[1-9][0-9]{0,2},[0-9]{3}$")) | (
        (decimal_style == DecimalStyle.SUSPECT) & body.str.contains(r"^[1-9][0-9]{0,2}\.[0-9]{3}$")
    )
    digits = (
        pl.when(comma)
        .then(body.str.replace_all(r"[.'’\s]", "").str.replace(",", ".", literal=True))
        .otherwise(body.str.replace_all(r"[,'’\s]", ""))
    )
    sign = pl.when(text.str.contains(r"^[(-]|-$")).then(pl.lit("-")).otherwise(pl.lit(""))
    return (
        odd.with_columns(text=bare, blank=text.str.strip_chars() == "")
        .with_columns(body=pl.when(text.str.contains(_SIGNED)).then(text.str.strip_chars("()+-").str.strip_chars()))
        .with_columns(fits=pl.when(comma).then(as_comma).otherwise(as_point & ~either).fill_null(False))
        .with_columns(number=pl.when("fits").then(sign + digits).cast(NUMBER, strict=False))
        .select(
            number,
            fault=pl.when(number.is_not_null() | pl.col("blank"))
            .then(None)
            .when("fits")
            .then(pl.lit(TOO_LARGE))
            .when(unstated & (as_point | as_comma))
            .then(pl.lit('depends on the decimal separator. Set decimalSeparator to "." or ","'))
            .when(as_point | as_comma)
            .then(pl.lit("is not a number with the decimalSeparator that is set"))
            .otherwise(pl.lit("is not a number")),
        )
    )


def format_numbers(numbers: pl.Expr) -> pl.Expr:
    """Decimals as text, with no exponent and no trailing zeros."""
    return numbers.cast(pl.String).str.strip_chars_end("0").str.strip_chars_end(".")
