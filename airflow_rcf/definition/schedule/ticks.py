"""The instants at which a dataflow's triggers fire. The scheduler imports this, so it imports nothing heavy."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from airflow_rcf.definition.schedule.cron import parse_cron
from airflow_rcf.settings.calendars import Dates, business_days, shift

_DAY = timedelta(days=1)
_DAYS_SEARCHED, _LONGEST_CLOSURE = 30 * 366, 14


class Clock(NamedTuple):
    expression: str
    zone: str

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.zone)).date()


@dataclass(frozen=True)
class Ticks:
    clocks: tuple[Clock, ...]
    calendar: str
    offset: int

    def first_from(self, moment: datetime) -> datetime | None:
        """The first tick at or after the moment."""
        found = (next((tick for tick in self._walk(clock, moment, 1) if tick >= moment), None) for clock in self.clocks)
        return min(filter(None, found), default=None)

    def last_until(self, moment: datetime) -> datetime | None:
        found = (next((tick for tick in self._walk(one, moment, -1) if tick <= moment), None) for one in self.clocks)
        return max(filter(None, found), default=None)

    def day_of(self, moment: datetime) -> date:
        """In the zone of the trigger that fires at this moment, else of the first."""
        for clock in self.clocks:
            for day in (clock.day_of(moment), clock.day_of(moment) - _DAY):
                if moment.astimezone(UTC) in _instants(clock, day) and not self._repeats_a_date(day):
                    return day
        return self.clocks[0].day_of(moment)

    def day_that_loads(self, run_date: date) -> date:
        """The file date of the scheduled run for this date. A Tuesday to Saturday feed loads Friday on Saturday."""
        open_day = shift(run_date, self.offset, self.calendar)
        nearby = (open_day + _DAY * at for at in range(-_LONGEST_CLOSURE, _LONGEST_CLOSURE + 1))
        sharing = (day for day in nearby if Dates.derive(day, self.calendar, self.offset).run_date == run_date)
        return next(filter(self._fires_on, [open_day, *sharing]), open_day)

    def _fires_on(self, day: date) -> bool:
        return any(parse_cron(clock.expression).fires_on(day) for clock in self.clocks)

    def _walk(self, clock: Clock, moment: datetime, step: int) -> Iterator[datetime]:
        # A tick in an hour that the clocks skip may land on the next day.
        start, cron = clock.day_of(moment) - _DAY * (step > 0), parse_cron(clock.expression)
        for day in (start + _DAY * step * at for at in range(_DAYS_SEARCHED)):
            if cron.fires_on(day) and not self._repeats_a_date(day):
                yield from _instants(clock, day)[::step]

    def _repeats_a_date(self, day: date) -> bool:
        """Closed days share a run date with an open one. Of those that fire, the open day runs, else the first."""
        if business_days(self.calendar)(day):
            return False
        return day != self.day_that_loads(Dates.derive(day, self.calendar, self.offset).run_date)


@lru_cache(64)
def _instants(clock: Clock, day: date) -> list[datetime]:
    """A time that the clocks skip runs just after the gap. One that comes twice runs once, unless every hour runs."""
    cron, zone = parse_cron(clock.expression), ZoneInfo(clock.zone)
    if not cron.fires_on(day):
        return []
    walls = (datetime.combine(day, at, zone) for at in cron.times)
    return sorted({wall.replace(fold=fold).astimezone(UTC) for wall in walls for fold in range(1 + cron.is_hourly)})
