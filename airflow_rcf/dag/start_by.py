"""The deadline of a `MustStartBy` rule."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, time
from typing import Any, Self
from zoneinfo import ZoneInfo

from airflow.sdk.definitions.deadline import BaseDeadlineReference


@dataclass(eq=False)
class StartBy(BaseDeadlineReference):
    """A time on the day of a scheduled run. A run that is not due until later that day has no deadline."""

    time_of_day: str
    zone: str
    days: str
    """The names of the days on which it holds, or nothing for all."""

    def serialize_reference(self) -> dict[str, Any]:
        return super().serialize_reference() | asdict(self)

    @classmethod
    def deserialize_reference(cls, reference_data: dict[str, Any]) -> Self:
        return cls(reference_data["time_of_day"], reference_data["zone"], reference_data["days"])

    def _evaluate_with(self, *, session: object, dagrun: Any) -> datetime | None:
        due: datetime = dagrun.run_after.astimezone(ZoneInfo(self.zone))
        deadline = datetime.combine(due.date(), time.fromisoformat(self.time_of_day), ZoneInfo(self.zone))
        is_watched = dagrun.run_type == "scheduled" and (not self.days or f"{due:%A}" in self.days)
        return deadline.astimezone(UTC) if is_watched and deadline >= due else None
