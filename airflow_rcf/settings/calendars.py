"""Business days, and the two dates of a run."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

from airflow_rcf.settings.names import fold_key

EVERY_DAY, WEEKDAYS = "EveryDay", "Weekdays"
# The holidays that all of the United Kingdom shares lack Easter Monday and August's, when London is closed.
_MEANT = {"GB": "GB-ENG", "UK": "GB-ENG", "GBR": "GB-ENG", "NASDAQ": "XNAS", "TARGET": "XECB", "TARGET2": "XECB"}


@cache
def business_days(calendar: str) -> Callable[[date], bool]:
    """The test for `EveryDay`, `Weekdays`, a market (`NYSE`) or a country (`GB`, `GB-ENG`)."""
    if fold_key(calendar) == fold_key(EVERY_DAY):
        return lambda day: True
    if fold_key(calendar) == fold_key(WEEKDAYS):
        return lambda day: day.weekday() < 5
    import holidays

    code, _, region = _MEANT.get(calendar.upper(), calendar.upper()).partition("-")
    if code in holidays.list_supported_financial():
        return holidays.financial_holidays(code).is_working_day
    regions = holidays.list_supported_countries().get(code)
    if regions is None or (region and region not in regions):
        raise ValueError(f'"{calendar}" is not EveryDay, Weekdays, a market such as NYSE or a country such as GB-ENG')
    return holidays.country_holidays(code, subdiv=region or None).is_working_day


def shift(day: date, days: int, calendar: str) -> date:
    """The date that many business days later, or earlier."""
    is_open, step = business_days(calendar), timedelta(1 if days > 0 else -1)
    for _ in range(abs(days)):
        day += step
        while not is_open(day):
            day += step
    return day


@dataclass(frozen=True)
class Dates:
    run_date: date
    """The close of business that the run is for."""
    file_date: date
    calendar: str = EVERY_DAY

    @classmethod
    def derive(cls, file_date: date, calendar: str, offset: int, run_date: date | None = None) -> "Dates":
        """The run date follows from the file date, unless it is given."""
        # With no offset, a closed day's run is for the last close before it.
        back = offset or int(not business_days(calendar)(file_date))
        return cls(run_date or shift(file_date, -back, calendar), file_date, calendar)

    def relative(self, days: int) -> date:
        """T plus `days`, counted so that T-1 is the run date."""
        return shift(self.run_date, days + 1, self.calendar)
