"""How two values compare: as numbers, as dates, or as text in any case."""

import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from airflow_rcf.expressions.dates import read_dates
from airflow_rcf.expressions.errors import Errors, complain, errors_where, first_of
from airflow_rcf.expressions.numbers import plain_number
from airflow_rcf.expressions.syntax import Node
from airflow_rcf.expressions.values import Value

_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "gt": operator.gt,
    "gte": operator.ge,
    "lt": operator.lt,
    "lte": operator.le,
}
# A padding zero or an exponent marks an identifier: 00123 is not 123, and 12E3 is not 12000.
_IDENTIFIER = r"^[+-]?0[0-9]|[eE]"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"


@dataclass(frozen=True, eq=False)
class Truth:
    holds: pl.Series
    """Never null, and false where there is an error."""
    errors: Errors = None

    @classmethod
    def of(cls, holds: pl.Series, *errors: Errors) -> "Truth":
        first = first_of(*errors)
        holds = holds.fill_null(False)
        return cls(holds if first is None else holds & first.is_null(), first)

    @property
    def fails(self) -> pl.Series:
        """Surely false, rather than unknown."""
        return ~self.holds if self.errors is None else ~self.holds & self.errors.is_null()

    def negated(self) -> "Truth":
        return Truth(self.fails, self.errors)

    def or_else(self, other: "Truth") -> "Truth":
        """The second test is used, and so can fail a record, only where the first is false."""
        return Truth.of(self.holds | other.holds, self.errors, errors_where(other.errors, ~self.holds))

    def and_also(self, other: "Truth") -> "Truth":
        return Truth.of(self.holds & other.holds, self.errors, errors_where(other.errors, self.holds))


def is_any_of(value: Value, literals: Sequence[Node]) -> Truth:
    """Equality with literals, each of which settles once whether it is a number or text."""
    numbers = [literal for literal in literals if _is_number(literal)]
    texts = [literal.text.strip() for literal in literals if literal.kind in ("text", "boolean")]
    truth = Truth.of(value.is_empty & ("" in texts), value.errors)
    if any(texts):
        pattern = "|".join(pl.escape_regex(text) for text in texts if text)
        truth = Truth.of(truth.holds | value.text.str.contains(rf"(?i)^\s*(?:{pattern})\s*$"), value.errors)
    for literal in numbers:
        number = value.number
        equal = number.data == pl.Series([plain_number(literal.text)], dtype=number.data.dtype)
        if literal.kind == "number":
            truth = truth.or_else(Truth.of(equal, number.errors))
        else:
            truth = truth.or_else(Truth.of(equal & _may_be_number(value), _ambiguities(value)))
    for literal in literals:
        if literal.kind == "date":
            dates = read_dates(value)
            wanted = read_dates(Value.constant(literal.text, 1))
            truth = truth.or_else(Truth.of(dates.data == wanted.data, dates.errors))
    return truth


def equals(left: Value, right: Value) -> Truth:
    same_text = _lower(left).eq_missing(_lower(right)) if not (left.is_number and right.is_number) else None
    same_number = left.number.data == right.number.data
    if same_text is None:
        return Truth.of(same_number | (left.is_empty & right.is_empty), left.errors, right.errors)
    numeric = _may_be_number(left) & _may_be_number(right)
    unsure = first_of(
        errors_where(_ambiguities(left), right.number.data.is_not_null()),
        errors_where(_ambiguities(right), left.number.data.is_not_null()),
    )
    return Truth.of(same_text | (same_number & numeric), left.errors, right.errors, errors_where(unsure, ~same_text))


def orders(left: Value, word: str, right: Value) -> Truth:
    """An empty value is neither above nor below anything. A number does not order against other text."""
    compare = _ORDERINGS[word]
    a, b = left.number, right.number
    holds = compare(a.data, b.data)
    if a.errors is None and b.errors is None:
        return Truth.of(holds)
    filled = ~left.is_empty & ~right.is_empty
    neither = filled & a.data.is_null() & b.data.is_null()
    dated = filled & (left.trimmed.str.contains(_ISO_DATE) | right.trimmed.str.contains(_ISO_DATE)).fill_null(False)
    errors = [left.errors, right.errors, errors_where(first_of(a.errors, b.errors), filled & ~neither & ~dated)]
    if neither.any():
        holds = compare(_lower(left), _lower(right)).zip_with(neither, holds)
        errors.append(errors_where(first_of(_ambiguities(left), _ambiguities(right)), neither))
    if dated.any():
        x, y = read_dates(left), read_dates(right)
        holds = compare(x.data, y.data).zip_with(dated, holds)
        errors.append(errors_where(first_of(x.errors, y.errors), dated))
    return Truth.of(holds, *errors)


def has_affix(left: Value, word: str, right: Value) -> Truth:
    text, part = pl.lit(_lower(left)), pl.lit(right.text.str.to_lowercase())
    tests = {"startswith": text.str.starts_with(part), "endswith": text.str.ends_with(part)}
    test = tests.get(word, text.str.contains(part, literal=True))
    return Truth.of(pl.select(test).to_series(), left.errors, right.errors)


def is_true(value: Value) -> Truth:
    lower = _lower(value)
    holds = lower.is_in(["true", "1", "y", "yes"])
    odd = ~holds & ~lower.is_in(["false", "0", "n", "no"])
    return Truth.of(holds, value.errors, complain(odd, f'{value.name} "', value.text, '" is not true or false.'))


def _is_number(literal: Node) -> bool:
    if literal.kind != "text":
        return literal.kind == "number"
    return plain_number(literal.text) is not None and not re.search(_IDENTIFIER, literal.text.strip())


def _lower(value: Value) -> pl.Series:
    return value.trimmed.str.to_lowercase()


def _may_be_number(value: Value) -> pl.Series:
    return value.data.is_not_null() if value.is_number else ~value.trimmed.str.contains(_IDENTIFIER)


def _ambiguities(value: Value) -> Errors:
    """Text that is a number under some decimal separator must not quietly count as not being one."""
    errors = value.number.errors
    return None if errors is None else errors_where(errors, errors.str.contains("decimalSeparator", literal=True))
