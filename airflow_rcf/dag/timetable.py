"""A dataflow's triggers, as Airflow's scheduler asks for them."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

import pendulum
from airflow.timetables.base import DagRunInfo, DataInterval, TimeRestriction, Timetable

from airflow_rcf.definition.schedule.ticks import Clock, Ticks

_JUST_AFTER = timedelta(microseconds=1)
# Each parse asks again, and one that falls just after the first tick must not lose it.
_FIRST_RUN_GRACE = timedelta(minutes=10)


class TriggerTimetable(Timetable):
    """One that is not live starts no run, and still gives a backfill its dates, which `schedule=None` would not.

    The start is kept here because a run before a DAG's own `start_date` has no tasks, and ends green.
    """

    def __init__(self, ticks: Ticks, is_live: bool, start: datetime | None = None, catches_up: bool = False) -> None:
        self.ticks, self.can_be_scheduled, self.start, self.catches_up = ticks, is_live, start, catches_up
        clocks = ", ".join(f"{clock.expression} in {clock.zone}" for clock in ticks.clocks)
        self.description = f"{clocks}, on the calendar {ticks.calendar}" if is_live else "By hand or by backfill"

    @property
    def summary(self) -> str:
        return ", ".join(clock.expression for clock in self.ticks.clocks) if self.can_be_scheduled else "None"

    def serialize(self) -> dict[str, Any]:
        return {
            "clocks": [list(clock) for clock in self.ticks.clocks],
            "calendar": self.ticks.calendar,
            "offset": self.ticks.offset,
            "is_live": self.can_be_scheduled,
            "start": self.start and self.start.isoformat(),
            "catches_up": self.catches_up,
        }

    @classmethod
    def deserialize(cls, data: dict[str, Any]) -> Self:
        ticks = Ticks(tuple(Clock(*clock) for clock in data["clocks"]), data["calendar"], data["offset"])
        return cls(ticks, data["is_live"], data["start"] and datetime.fromisoformat(data["start"]), data["catches_up"])

    def infer_manual_data_interval(self, *, run_after: pendulum.DateTime) -> DataInterval:
        return DataInterval.exact(run_after)

    def next_dagrun_info(
        self, *, last_automated_data_interval: DataInterval | None, restriction: TimeRestriction
    ) -> DagRunInfo | None:
        is_backfill = restriction.catchup and restriction.latest is not None
        if not (self.can_be_scheduled or is_backfill):
            return None
        now, last = datetime.now(UTC), last_automated_data_interval
        bounds = [restriction.earliest, None if is_backfill else self.start, last.end + _JUST_AFTER if last else None]
        earliest = max((bound for bound in bounds if bound), default=now - _FIRST_RUN_GRACE)
        if not (restriction.catchup or self.catches_up):
            earliest = max(earliest, self.ticks.last_until(now) or now)
        tick = self.ticks.first_from(earliest)
        if tick is None or (restriction.latest and tick > restriction.latest):
            return None
        return DagRunInfo.exact(pendulum.instance(tick))
