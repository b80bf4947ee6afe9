"""One field of a batch of records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from airflow_rcf.expressions.errors import Errors, complain, errors_where, first_of, null_if_error, null_unless, repeat
from airflow_rcf.expressions.numbers import NUMBER, format_numbers, plain_number, read_numbers


@dataclass(frozen=True, eq=False)
class Value:
    data: pl.Series
    """Text as it was typed, or computed decimals. Null where empty or failed."""
    errors: Errors = None
    parsed_number: pl.Series | None = None
    """Numbers for those texts that did not come from a file, and so do not follow its decimal separator."""
    decimal_style: pl.Series | None = None
    name: str = "The value"

    @classmethod
    def constant(cls, text: str | None, count: int) -> "Value":
        number = plain_number(text) if text else None
        parsed_number = None if number is None else repeat(number, count, NUMBER)
        return cls(repeat(text or None, count, pl.String), parsed_number=parsed_number)

    @property
    def is_number(self) -> bool:
        return self.data.dtype == NUMBER

    @cached_property
    def text(self) -> pl.Series:
        return pl.select(format_numbers(pl.lit(self.data))).to_series() if self.is_number else self.data

    @cached_property
    def trimmed(self) -> pl.Series:
        """The text without outer white space, and null if nothing is left."""
        text = self.text if self.is_number else self.text.str.strip_chars()
        return null_unless(text, text != "")

    @cached_property
    def is_empty(self) -> pl.Series:
        return (self.data if self.is_number else self.trimmed).is_null()

    @property
    def number(self) -> "Value":
        # Caching `self` would make a cycle, which holds the column until the next collection.
        return self if self.is_number else self._as_number

    @cached_property
    def _as_number(self) -> "Value":
        if self.parsed_number is not None and self.parsed_number.null_count() == self.data.null_count():
            return Value(self.parsed_number, self.errors, name=self.name)
        unread = self.data if self.parsed_number is None else null_unless(self.data, self.parsed_number.is_null())
        numbers, errors = read_numbers(unread, self.decimal_style, self.name)
        numbers = (
            numbers
            if self.parsed_number is None
            else self.parsed_number.zip_with(self.parsed_number.is_not_null(), numbers)
        )
        return Value(numbers, first_of(self.errors, errors), name=self.name)

    @property
    def known_numbers(self) -> pl.Series | None:
        return self.data if self.is_number else self.parsed_number

    def required(self) -> "Value":
        """The value, failed where it is empty."""
        return self.failing(complain(self.is_empty, f"{self.name} is empty."))

    def failing(self, errors: Errors) -> "Value":
        """The value with these errors too. Its own come first."""
        if errors is None:
            return self
        parsed_number = None if self.parsed_number is None else null_if_error(self.parsed_number, errors)
        return replace(
            self,
            data=null_if_error(self.data, errors),
            parsed_number=parsed_number,
            errors=first_of(self.errors, errors),
        )

    def with_text(self, text: pl.Series) -> "Value":
        """Other text, made from this value."""
        return replace(self, data=null_unless(text, text != ""), parsed_number=None)


def choose(branches: Sequence[tuple[pl.Series, Value]], otherwise: Value) -> Value:
    """For each row, the value of the first branch whose test is true, with that branch's error alone."""
    values = [value for _, value in branches] + [otherwise]
    is_number = all(value.is_number or value.data.null_count() == len(value.data) for value in values)
    is_number &= any(value.is_number for value in values)
    data = [value.data.cast(NUMBER) if is_number else value.text for value in values]
    parsed_numbers = [None if is_number else value.known_numbers for value in values]

    def pick(columns: Sequence[pl.Series | None]) -> pl.Series | None:
        nothing = next((column.clear(len(column)) for column in columns if column is not None), None)
        if nothing is None:
            return None
        *taken, picked = (nothing if column is None else column for column in columns)
        for (test, _), column in zip(reversed(branches), reversed(taken), strict=True):
            picked = column.zip_with(test, picked)
        return picked

    picked, errors = pick(data), pick([value.errors for value in values])
    assert picked is not None
    decimal_style = next((value.decimal_style for value in values if value.decimal_style is not None), None)
    return Value(
        picked,
        errors_where(errors, errors.is_not_null()) if errors is not None else None,
        pick(parsed_numbers),
        decimal_style,
    )


def first_filled(values: Sequence[Value]) -> Value:
    """The first value that is not empty. A failed one is not passed over."""
    tests = (
        ~value.is_empty if value.errors is None else ~value.is_empty | value.errors.is_not_null() for value in values
    )
    return choose(list(zip(tests, values[:-1], strict=False)), values[-1])


def join(values: Sequence[Value], separator: str) -> Value:
    """The texts joined. An empty part keeps its place, unless all are empty."""
    joined = pl.concat_str([pl.lit(value.text).fill_null("") for value in values], separator=separator)
    is_empty = pl.all_horizontal(pl.lit(value.is_empty) for value in values)
    text = pl.select(pl.when(~is_empty).then(joined)).to_series()
    decimal_style = next((value.decimal_style for value in values if value.decimal_style is not None), None)
    return Value(text, decimal_style=decimal_style).failing(first_of(*(value.errors for value in values)))
