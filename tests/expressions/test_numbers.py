import operator
from decimal import Context, Decimal

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_rcf.expressions.arithmetic import calculate
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.expressions.values import Value

WIDE = Context(prec=120)
decimals = st.builds(
    lambda digits, places: Decimal(digits).scaleb(-places, WIDE),
    st.integers(-(10**20) + 1, 10**20 - 1) | st.integers(-1000, 1000),
    st.integers(0, 18),
)


def texts(*cells, decimal_style=DecimalStyle.UNSTATED):
    return Value(
        pl.Series(cells, dtype=pl.String), decimal_style=pl.Series([int(decimal_style)] * len(cells), dtype=pl.UInt8)
    )


@given(st.lists(st.tuples(decimals, decimals), min_size=1, max_size=20), st.sampled_from("+-*/"))
def test_arithmetic_agrees_with_decimal_and_fails_only_what_does_not_fit(pairs, symbol):
    left, right = (texts(*(f"{number:f}" for number in side)) for side in zip(*pairs, strict=True))
    result = calculate(left, symbol, right)
    operation = {"+": WIDE.add, "-": WIDE.subtract, "*": WIDE.multiply, "/": WIDE.divide}[symbol]
    for at, (a, b) in enumerate(pairs):
        exact = None if symbol == "/" and b == 0 else operation(a, b).quantize(Decimal("1e-18"), context=WIDE)
        expected = None if exact is None or operator.ge(exact.copy_abs(), 10**20) else exact
        assert result.data[at] == expected
        assert (result.errors is not None and result.errors[at] is not None) == (expected is None)


@given(decimals)
def test_a_number_reads_back_however_it_is_grouped(number):
    grouped = f"{number:,f}"
    continental = grouped.translate(str.maketrans(",.", ".,"))
    assert texts(grouped, decimal_style=DecimalStyle.POINT).number.data[0] == number
    assert texts(continental, decimal_style=DecimalStyle.COMMA).number.data[0] == number


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *[("+7", "7"), ("2e3", "2000"), (" 8.25 ", "8.25"), ("9,876.50", "9876.5"), ("9,876,543", "9876543")],
        *[("(3.10)", "-3.1"), ("3.10-", "-3.1"), ("-$41.07", "-41.07"), ("1'234.5", "1234.5")],
    ],
)
def test_spellings_that_can_mean_only_one_number(text, number):
    assert texts(text).number.data[0] == Decimal(number)


@pytest.mark.parametrize(
    ("text", "decimal_style", "why"),
    [
        ("4,321", DecimalStyle.UNSTATED, "decimalSeparator"),
        ("43,2", DecimalStyle.UNSTATED, "decimalSeparator"),
        ("4.321", DecimalStyle.SUSPECT, "decimalSeparator"),
        ("4.32", DecimalStyle.COMMA, "decimalSeparator"),
        ("1e25", DecimalStyle.UNSTATED, "does not fit"),
        *[(text, DecimalStyle.POINT, "not a number") for text in ("NaN", "inf", "1O", "--1", "1,23,4", "5%", "(-5)")],
    ],
)
def test_other_spellings_fail_with_the_cause(text, decimal_style, why):
    number = texts(text, decimal_style=decimal_style).number
    assert number.data[0] is None
    assert why in number.errors[0]
