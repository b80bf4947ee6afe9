"""Users' regular expressions: in linear time where possible, and otherwise with a time limit."""

from functools import lru_cache
from typing import Annotated, Any

import polars as pl
from pydantic import AfterValidator

from airflow_rcf.expressions.errors import Errors, complain
from airflow_rcf.expressions.values import Value
from airflow_rcf.settings.errors import Stop

_SECONDS = 1
_MOST_TIMEOUTS = 5


@lru_cache(256)
def _backtracking(pattern: str) -> Any:
    """None if Polars can run the pattern; else, for look-around and back-references, a compiled one."""
    try:
        pl.Series([""]).str.contains(pattern)
    except pl.exceptions.PolarsError:
        return _compile(pattern)
    return None


def _compile(pattern: str) -> Any:
    import regex

    try:
        return regex.compile(regex.sub(r"\\k<(\w+)>", r"(?P=\1)", pattern))
    except regex.error as error:
        raise ValueError(f"this is not a regular expression: {error}") from None


def _checked(pattern: str) -> str:
    _compile(pattern)  # Polars is not asked here: a query while Airflow loads can hang its forked tasks
    return pattern


Pattern = Annotated[str, AfterValidator(_checked)]


def matches(value: Value, pattern: str) -> tuple[pl.Series, Errors]:
    if _backtracking(pattern) is None:
        return value.text.str.contains(pattern).fill_null(False), None
    found, errors = _search(value, pattern, 0)
    return found.is_not_null(), errors


def extract(value: Value, pattern: str) -> Value:
    """The first group of the first match, or the whole match if the pattern has no group."""
    group = min(_compile(pattern).groups, 1)
    if _backtracking(pattern) is None:
        return value.with_text(value.text.str.extract(pattern, group))
    found, errors = _search(value, pattern, group)
    return value.with_text(found).failing(errors)


def _search(value: Value, pattern: str, group: int) -> tuple[pl.Series, Errors]:
    found: dict[str, str | None] = {}
    slow: list[str] = []
    for text in value.text.drop_nulls().unique():
        try:
            match = _backtracking(pattern).search(text, timeout=_SECONDS)
            found[text] = match[group] if match else None
        except (TimeoutError, MemoryError):  # endless recursion runs out of memory first
            slow.append(text)
            if len(slow) > _MOST_TIMEOUTS:
                raise Stop(f"The pattern {pattern} takes over {_SECONDS} s on many values of {value.name}.") from None
    errors = complain(value.text.is_in(slow), f"The pattern {pattern} took over {_SECONDS} s on {value.name}.")
    return value.text.replace_strict(found, default=None, return_dtype=pl.String), errors
