"""Reading dates strictly, in declared formats or in the spellings that cannot be mistaken."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import time
from functools import lru_cache
from typing import Annotated

import polars as pl
from pydantic import AfterValidator

from airflow_rcf.expressions.errors import complain, first_of
from airflow_rcf.expressions.values import Value
from airflow_rcf.settings.dotnet import MONTHS, pieces

INSTANT = pl.Datetime("us", "UTC")

_ZONE = "(?P<zone>Z|[+-][0-9]{2}(?::?[0-9]{2})?)"
_NUMERIC = {"year": "y", "month": "M", "day": "d", "hour": "Hh", "minute": "m", "second": "s"}
_SPECIFIERS = {
    **{letter * 2: f"(?P<{part}>[0-9]{{2}})" for part, letters in _NUMERIC.items() for letter in letters},
    **{
        letter: f"(?P<{part}>[0-9]{{1,2}})" for part, letters in _NUMERIC.items() for letter in letters if letter != "y"
    },
    "yyyy": "(?P<year>[0-9]{4})",
    "MMM": "(?P<month>[a-z]{3})",
    "MMMM": "(?P<month>[a-z]{3,9})",
    "ddd": "[a-z]{3}",
    "dddd": "[a-z]{6,9}",
    "tt": "(?P<half>[ap]m)",
    "Z": _ZONE,
    "K": f"{_ZONE}?",
    "zz": _ZONE,
    "zzz": _ZONE,
    **{"f" * n: f"(?P<fraction>[0-9]{{{n}}})" for n in range(1, 8)},
    **{"F" * n: f"(?P<fraction>[0-9]{{0,{n}}})" for n in range(1, 8)},
}
_TIME = (
    r"(?:(?:T|,?\s+|[-;])(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]+))?)?"
    rf"\s*(?P<half>[ap]m)?\s*(?:UTC|GMT)?{_ZONE}?)?"
)
_YEAR, _DAY, _MONTH = "(?P<year>[0-9]{4})", "(?P<day>[0-9]{1,2})", "(?P<month>[0-9]{1,2})"
_MONTH_NAME, _WEEKDAY = r"(?P<month>[a-z]{3,9})\.?", r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?"
_UNMISTAKABLE = [
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
    f"{_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}}){_TIME}",
    f"{_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}})[T;]"
    f"(?P<hour>[0-9]{{2}})(?P<minute>[0-9]{{2}})(?P<second>[0-9]{{2}}){_ZONE}?",
    rf"{_WEEKDAY}{_DAY}(?:st|nd|rd|th)?[-/.\s]*{_MONTH_NAME}[-/,\s]*{_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_MONTH_NAME}[-/\s]*{_DAY}(?:st|nd|rd|th)?[-/,\s]+{_YEAR}{_TIME}",
    rf"{_YEAR}[-/\s]{_MONTH_NAME}[-/\s]{_DAY}{_TIME}",
]
_DAY_FIRST, _MONTH_FIRST = (f"{a}[-/.]{b}[-/.]{_YEAR}{_TIME}" for a, b in ((_DAY, _MONTH), (_MONTH, _DAY)))
_EITHER_ORDER = r"^\s*([0-9]{1,2})[-/.]([0-9]{1,2})[-/.][0-9]{4}"
_MONTH_NUMBERS = {name.lower()[:n]: str(month) for month, name in enumerate(MONTHS, 1) for n in (3, 9)} | {"sept": "9"}
_PARTS = (*_NUMERIC, "fraction", "half", "zone")
_ISO_DATE = "yyyy-MM-dd"


@dataclass(frozen=True)
class Cut:
    """The time of day that a date alone stands for."""

    time: time = time()
    zone: str = "UTC"

    def on(self, days: pl.Expr) -> pl.Expr:
        if self == MIDNIGHT:
            return days.cast(INSTANT)
        local = days.dt.combine(self.time, "us")
        exact, later = (
            at.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            for at in (local, local + pl.duration(hours=1))
        )
        return pl.coalesce(exact, later).dt.convert_time_zone("UTC")


MIDNIGHT = Cut()


@lru_cache(256)
def format_pattern(format: str) -> str:
    unknown = [specifier for specifier, _ in pieces(format) if specifier and specifier not in _SPECIFIERS]
    pattern = "".join(_SPECIFIERS.get(specifier) or re.escape(literal) for specifier, literal in pieces(format))
    named = re.findall(r"\?P<(\w+)>", pattern)
    if unknown or not {"year", "month", "day"} <= set(named) or len(named) > len(set(named)):
        raise ValueError(f'"{format}" is not a .NET date format with a year (yyyy), a month (MM) and a day (dd)')
    return pattern


def _checked(format: str) -> str:
    format_pattern(format)
    return format


DateFormat = Annotated[str, AfterValidator(_checked)]


def read_dates(
    value: Value, formats: Sequence[str] = (), cut: Cut = MIDNIGHT, day_first: Callable[[], pl.Series] | None = None
) -> Value:
    """The value as instants. `day_first` is asked, for each row, only if some date could be read either way."""
    days = value.text.drop_nulls().unique()
    if list(formats[:1]) in ([], [_ISO_DATE]) and days.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}$").all():
        read = pl.select(cut.on(pl.lit(days).str.to_date("%Y-%m-%d", strict=False))).to_series()
        text = value.text
        instants = read.gather(text.cast(pl.Enum(days)).to_physical())
    else:
        text = value.trimmed
        instants = _read(text, [format_pattern(format) for format in formats] or _UNMISTAKABLE, cut)
    errors = value.errors
    if not formats and instants.null_count() > text.null_count() and text.str.contains(_EITHER_ORDER).any():
        a, b = _read(text, [_DAY_FIRST], cut), _read(text, [_MONTH_FIRST], cut)
        order = pl.lit(day_first() if day_first else None, pl.Boolean)
        decided = pl.when(order | (pl.lit(a) == b)).then(a).when(~order).then(b)
        instants = pl.select(pl.coalesce(instants, decided)).to_series()
        is_open = instants.is_null() & (a.is_not_null() | b.is_not_null())
        hint = (
            '" needs dateFormats, such as ["dd/MM/yyyy"]: its column does not prove whether the day or month is first.'
        )
        errors = first_of(errors, complain(is_open, f'{value.name} "', text, hint))
    why = f"in the format {' or '.join(formats)}" if formats else "that can be read without dateFormats"
    unread = complain(instants.is_null() & text.is_not_null(), f'{value.name} "', text, f'" is not a valid date {why}.')
    return Value(instants, first_of(errors, unread), name=value.name)


def as_iso_text(value: Value, formats: Sequence[str]) -> Value:
    """A date that had no time is given none, so that a cut label still applies to it."""
    read = read_dates(value, formats)
    text = format_instants(pl.lit(read.data))
    is_day = read.data != read_dates(value, formats, Cut(time(12))).data
    return replace(read, data=pl.select(pl.when(is_day).then(text.str.head(10)).otherwise(text)).to_series())


def proves_day_first(text: pl.Expr) -> pl.Expr:
    """Over a group of texts: true, false, or null if they prove neither order or both."""
    a, b = (text.str.extract(_EITHER_ORDER, n).cast(pl.Int8) for n in (1, 2))
    day, month = ((x.is_between(13, 31) & (y <= 12)).any() for x, y in ((a, b), (b, a)))
    return pl.when(day != month).then(day)


def _read(text: pl.Series, patterns: Sequence[str], cut: Cut) -> pl.Series:
    unread, read = text.drop_nulls().unique().to_frame("text"), []
    for pattern in patterns:
        parts = unread.with_columns(parts=pl.col("text").str.extract_groups(f"(?i)^{pattern}$")).unnest("parts")
        parts = parts.with_columns(pl.lit(None, pl.String).alias(part) for part in _PARTS if part not in parts)
        attempt = parts.select("text", instant=_instant(cut))
        read.append(attempt.drop_nulls())
        unread = attempt.filter(pl.col("instant").is_null()).select("text")
        if unread.is_empty():
            break
    return text.to_frame("text").join(pl.concat(read), on="text", how="left", maintain_order="left")["instant"]


def _instant(cut: Cut) -> pl.Expr:
    year, zone, half = pl.col("year"), pl.col("zone").str.replace(":", ""), pl.col("half").str.to_lowercase()
    century = (
        pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year < "50").then(20).otherwise(19).cast(pl.String)
    )
    month = pl.col("month").str.to_lowercase().replace(_MONTH_NUMBERS)
    day = pl.concat_str(century + year, month, "day", separator="-").str.to_date("%Y-%m-%d", strict=False)
    clock, minute, second = (pl.col(part).cast(pl.Int64) for part in ("hour", "minute", "second"))
    hour = pl.when(half.is_null()).then(clock).when(clock <= 12).then(clock % 12 + (half == "pm") * 12)
    east = zone.str.slice(1, 2).cast(pl.Int64, strict=False) * 60 + zone.str.slice(3).cast(
        pl.Int64, strict=False
    ).fill_null(0)
    east = pl.when(zone.str.starts_with("-")).then(-east).otherwise(east).fill_null(0)
    since_midnight = pl.duration(
        hours=hour,
        minutes=minute.fill_null(0) - east,
        seconds=second.fill_null(0),
        microseconds=pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0),
    )
    is_valid = (hour < 24) & (minute.fill_null(0) < 60) & (second.fill_null(0) < 60) & (east.abs() <= 14 * 60)
    return pl.when(clock.is_null()).then(cut.on(day)).when(is_valid).then(day.cast(INSTANT) + since_midnight)


def format_instants(instants: pl.Expr) -> pl.Expr:
    return instants.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
