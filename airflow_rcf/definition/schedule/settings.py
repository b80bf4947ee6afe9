"""When a dataflow runs, and when its lateness raises an alert."""

from datetime import time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, ValidatorFunctionWrapHandler, WrapValidator

from airflow_rcf.definition.schedule.cron import parse_cron
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation

Weekday = Literal["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]


def _zone(name: object, as_zone: ValidatorFunctionWrapHandler) -> object:
    try:
        return as_zone(name)
    except (ValueError, OSError):
        from tzlocal.windows_tz import win_tz

        if not isinstance(name, str) or name not in win_tz:
            raise ValueError(f'"{name}" is not a time zone such as Europe/London') from None
        return as_zone(win_tz[name])


def _cron(expression: str) -> str:
    parse_cron(expression)
    return expression


Zone = Annotated[ZoneInfo, WrapValidator(_zone)]


class Trigger(Settings):
    """Starts runs."""

    label = "A trigger"

    type: Literal["Time", "File"] = setting("A schedule, or each new delivery of its files.", "Time", published=True)
    cron_expression: Annotated[str, AfterValidator(_cron)] | None = setting(
        "For `Time`: Quartz, or five fields.", None, published=True, tokens="none"
    )
    time_zone: Zone = setting("An IANA zone such as Europe/London, or a Windows one.", ZoneInfo("UTC"), published=True)

    def check(self, validation: Validation) -> None:
        if self.type == "Time":
            self.require(validation, "for the type Time", "cron_expression")
        elif self.cron_expression:
            validation.warn(self.place("cron_expression"), "A File trigger looks all day, so this has no effect.")


class AlertRule(Settings):
    """Sends a mail about a run that is late or failing."""

    label = "An alert rule"

    type: Literal["MustStartBy", "MaxDuration", "FailedAfterRetries"] = setting("What it watches.", published=True)
    severity: Literal["Critical", "High", "Medium", "Low", "Informational"] | None = setting(
        "Begins the subject. By default `Low` for `MaxDuration`, else `Medium`.", None, published=True
    )
    time_of_day: time | None = setting("For `MustStartBy`: HH:mm.", None, published=True)
    time_zone: Zone | None = setting("The zone of `timeOfDay`. By default the first trigger's.", None, published=True)
    days_of_week: list[Weekday] = setting("The days on which `MustStartBy` holds. By default, all.", [], published=True)
    grace_minutes: int = setting("Added to `timeOfDay`.", 0, published=True, ge=0, le=10_080)
    max_minutes: int | None = setting("For `MaxDuration`.", None, published=True, ge=1, le=525_600)
    include_paused: bool = setting("Has no effect: a run's whole time counts.", False, published=True)
    alert_on_first_failure: bool = setting(
        "For `FailedAfterRetries`: also mail when a task's first try fails.", False, published=True
    )

    def check(self, validation: Validation) -> None:
        if needed := {"MustStartBy": "time_of_day", "MaxDuration": "max_minutes"}.get(self.type):
            self.require(validation, f"for {self.type}", needed)

    @property
    def level(self) -> str:
        return self.severity or ("Low" if self.type == "MaxDuration" else "Medium")
