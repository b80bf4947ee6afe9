"""Cron expressions, in Quartz's six or seven fields or the usual five."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, time
from functools import cache, cached_property
from itertools import islice, product

DayTest = Callable[[date], bool]
_ANY = ("*", "?")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
# Within 28 years, every date falls on every day of the week.
_CYCLE = range(2001, 2029)
_DAYS_SAMPLED = 14


@dataclass(frozen=True)
class _Field:
    name: str
    first: int
    last: int
    names: tuple[str, ...] = ()

    def value(self, text: str) -> int:
        if text in self.names:
            return self.first + self.names.index(text)
        if not re.fullmatch("[0-9]{1,4}", text) or not self.first <= int(text) <= self.last:
            raise ValueError(f'the {self.name} cannot be "{text}". It runs from {self.first} to {self.last}')
        return int(text)

    def values(self, text: str) -> set[int]:
        return {value for part in text.split(",") for value in self._span(part)}

    def _span(self, part: str) -> list[int]:
        span, has_step, step = part.partition("/")
        start, has_end, end = span.partition("-")
        if span == "*" or (has_step and not span):
            low, high = self.first, self.last
        else:
            low = self.value(start)
            high = self.value(end) if has_end else self.last if has_step else low
        every = _Field(f"step of the {self.name}", 1, self.last).value(step) if has_step else 1
        if low <= high:
            return list(range(low, high + 1, every))
        lap = len(self.names) or self.last - self.first + 1
        return [self.first + (at - self.first) % lap for at in range(low, high + lap + 1, every)]


_DAY = _Field("day of the month", 1, 31)
_QUARTZ_WEEKDAY = _Field("day of the week", 1, 7, _WEEKDAYS)
_UNIX_WEEKDAY = _Field("day of the week", 0, 7, _WEEKDAYS)


class Cron:
    """Raises `ValueError` for an expression that is wrong or never fires. Use `parse_cron`."""

    def __init__(self, expression: str) -> None:
        fields = expression.upper().split()
        if len(fields) not in (5, 6, 7):
            raise ValueError(f'"{expression}" has {len(fields)} fields. Quartz has 6 or 7, seconds first, and cron 5')
        is_quartz = len(fields) > 5
        second, minute, hour, day, month, weekday, year = [*([] if is_quartz else ["0"]), *fields, "*"][:7]
        self._hours = _Field("hour", 0, 23).values(hour)
        self._minutes = _Field("minute", 0, 59).values(minute)
        self._seconds = _Field("second", 0, 59).values(second)
        self._months = _Field("month", 1, 12, _MONTHS).values(month)
        self._years = None if year == "*" else _Field("year", 1970, 2199).values(year)
        if is_quartz and day not in _ANY and weekday not in _ANY:
            raise ValueError('Quartz takes a day of the month or a day of the week. Write "?" for the other')
        week = _QUARTZ_WEEKDAY if is_quartz else _UNIX_WEEKDAY
        days = [] if day in _ANY else [_day_of_month(part) for part in day.split(",")]
        weekdays = [] if weekday in _ANY else [_day_of_week(part, week) for part in weekday.split(",")]
        self._kinds_of_day = [tests for tests in (days, weekdays) if tests]
        # As in cron, either day field will do, unless one begins with a star.
        self._combine = all if not (days and weekdays) or "*" in (day[0], weekday[0]) else any
        if not any(self._days()):
            raise ValueError(f'"{expression}" names a day that never comes')

    def fires_on(self, day: date) -> bool:
        if day.month not in self._months or (self._years and day.year not in self._years):
            return False
        return self._combine(any(test(day) for test in tests) for tests in self._kinds_of_day)

    @property
    def is_hourly(self) -> bool:
        return len(self._hours) == 24

    @cached_property
    def times(self) -> list[time]:
        return [time(*parts) for parts in product(self._hours, self._minutes, self._seconds)]

    @cached_property
    def weekdays(self) -> set[int]:
        """Those on which it ever fires. Monday is 0."""
        return {day.weekday() for day in islice(self._days(), _DAYS_SAMPLED)}

    def _days(self) -> Iterator[date]:
        months = product(sorted(self._years or _CYCLE), sorted(self._months))
        return filter(self.fires_on, (date(*of, at + 1) for of in months for at in range(monthrange(*of)[1])))


parse_cron = cache(Cron)


def _length(day: date) -> int:
    return monthrange(day.year, day.month)[1]


def _day_of_month(part: str) -> DayTest:
    special = re.fullmatch(r"L(?:-(?P<back>\w+?))?W?|(?P<day>\d+)W", part)
    if not special:
        days = _DAY.values(part)
        return lambda day: day.day in days
    fixed = _DAY.value(special["day"]) if special["day"] else None
    back = _Field("number after L-", 0, 30).value(special["back"] or "0")

    def test(day: date) -> bool:
        target = fixed or _length(day) - back
        if not 1 <= target <= _length(day):
            return False
        return day.day == (_nearest_weekday(day.replace(day=target)) if part.endswith("W") else target)

    return test


def _nearest_weekday(day: date) -> int:
    """Within the same month."""
    if day.weekday() == 5:
        return day.day - 1 if day.day > 1 else 3
    if day.weekday() == 6:
        return day.day + 1 if day.day < _length(day) else day.day - 2
    return day.day


def _day_of_week(part: str, week: _Field) -> DayTest:
    name, has_ordinal, ordinal = ("SAT" if part == "L" else part).partition("#")
    is_last = name.endswith("L") and not has_ordinal
    numbers = {week.value(name.removesuffix("L"))} if is_last or has_ordinal else week.values(name)
    after_sunday = {(number - week.first) % 7 for number in numbers}
    nth = _Field("number after #", 1, 5).value(ordinal) if has_ordinal else None
    return lambda day: (
        day.isoweekday() % 7 in after_sunday
        and (not is_last or day.day + 7 > _length(day))
        and nth in (None, (day.day + 6) // 7)
    )
