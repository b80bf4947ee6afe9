"""The layers of a definition. Each is checked apart from those inside it, so that all faults are found at once."""

from datetime import date
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator

from airflow_rcf.connectors.environment import DEFAULT_CONNECTION
from airflow_rcf.definition.post_process import PostProcessTask
from airflow_rcf.definition.schedule.cron import parse_cron
from airflow_rcf.definition.schedule.settings import AlertRule, Trigger
from airflow_rcf.definition.schedule.ticks import Clock, Ticks
from airflow_rcf.processors.notification import Addresses
from airflow_rcf.settings.calendars import EVERY_DAY, WEEKDAYS, business_days
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation

Flows = dict[str, str | None] | list[str] | str


def _calendar(name: str) -> str:
    business_days(name)
    return name


class ProcessorEntry(Settings):
    """One step of a task."""

    label = "A processor"

    processor_type: str = setting("Such as `Ingest`.", also=("type",), published=True)
    name: str | None = setting("By default `<Type>-<n>`, counted over the dataflow.", None, also=("processorName",))
    description: str | None = setting("For people.", None, tokens="none")
    sequence: int | None = setting("Its place in the task. By default, its position.", None, published=True)
    output_mode: Literal["Stream", "Persist", "PersistAndContinue"] = setting(
        "Whether its first output is passed on, kept for later tasks, or both.", "Stream", published=True
    )
    input_flows: Flows = setting("By default, the first output of the processor before.", [], published=True)
    output_flows: Flows = setting("A map of output to flow name, or the names in order.", [], published=True)
    batch_size: int | None = setting("Accepted, and never changes a result.", None, ge=0)
    config: Any = setting("The processor's settings.", None, published=True, tokens="none")


class TaskEntry(Settings):
    """A pipeline of processors. Tasks run in order."""

    label = "A task"

    name: str | None = setting("By default `task-<n>`.", None, published=True)
    description: str | None = setting("For people.", None, tokens="none")
    source_task_name: str | None = setting(
        "An earlier task whose persisted records feed this one.", None, published=True
    )
    input_flow_name: str | None = setting("The flow that those records arrive as.", None, published=True)
    sort_key: str | None = setting("A field to sort them by.", None, published=True)
    max_errors: int | None = setting("How many records may fail in this task.", None, ge=0)
    processors: list[Any] = setting("Its steps.", published=True, tokens="none", min_length=1)


class RunSettings(Settings):
    """What the `details` of every kind of definition may say."""

    max_errors: int | None = setting(
        "How many records may fail. Unset, the good ones load and the run ends Errored.", None, published=True, ge=0
    )
    max_task_retries: int = setting("Airflow's `retries` for each task.", 0, published=True, ge=0)
    connection_id: str = setting("The book: a connection of type `lusid` or `rcf_local`.", DEFAULT_CONNECTION)
    calendar: Annotated[str, AfterValidator(_calendar)] | None = setting(
        "`EveryDay`, `Weekdays`, or a market or country code. By default `Weekdays` if the triggers fire Monday to "
        "Friday, else `EveryDay`.",
        None,
    )
    run_date_offset: int = setting("Business days from the run date to the file date.", 1, ge=0, le=30)
    row_limit: int | None = setting("Read at most this many records, unless the run gives a limit.", None, ge=1)
    ignore_portfolio_codes: list[str] = setting(
        "Account codes that are known not to be ours. `*` stands for any text, and `?` for one character.", []
    )
    mail_to: Addresses = setting("Who is mailed about a failed run. By default, as Airflow is configured.", [])
    wait_minutes: float = setting("How long a sensor waits for a marker or file.", 240, ge=0, le=10_080)
    # Airflow fails a sensor that is due again before the executor has reported its last look, which can take 5 s.
    poll_seconds: float = setting("The time between the looks of a sensor or File trigger.", 60, ge=10, le=86_400)
    run_date: date | None = setting("Pins the run date of every run that gives no date.", None)
    file_date: date | None = setting("Pins the file date of every run that gives no date.", None)

    def check(self, validation: Validation) -> None:
        for name, day in {"run_date": self.run_date, "file_date": self.file_date}.items():
            if day:
                validation.warn(self.place(name), f"Every run that gives no date is pinned to {day}.")


class Details(RunSettings):
    """The dataflow itself."""

    label = "A dataflow"

    tasks: list[Any] = setting("Its tasks.", published=True, tokens="none", min_length=1)


class Instance(Settings):
    """A dataflow, with its name and triggers."""

    label = "An instance"

    id: str | None = setting("LUSID's id for it.", None, also=("instanceId",), published=True)
    integration_type: str = setting(
        "`integration-dataflow` or `record-capture-framework`.", "integration-dataflow", published=True
    )
    name: str | None = setting("Gives the DAG's id. By default, the file's name.", None, published=True, tokens="none")
    description: str | None = setting("Shown on the DAG's page.", None, published=True, tokens="none")
    enabled: bool = setting("False stops scheduled runs, and leaves manual ones.", True, published=True)
    triggers: list[Trigger] = setting("When it runs.", [], published=True)
    start_date: date | None = setting("The first day of scheduled runs, in the first trigger's zone.", None)
    catch_up: bool = setting("Run every tick since `startDate` that has no run, not only the latest.", False)
    details: Any = setting("The dataflow.", None, published=True, tokens="none")
    post_process_tasks: list[PostProcessTask] = setting("What follows a run.", [], published=True)
    alert_rules: list[AlertRule] = setting("When to raise an alert.", [], published=True)
    instance_optional_props: Any = setting("Accepted, and has no effect here.", None, published=True, tokens="none")
    json_schema: str | None = setting(
        "The JSON Schema that an editor holds this file against.", None, also=("$schema",), tokens="none"
    )

    def check(self, validation: Validation) -> None:
        if self.catch_up:
            self.require(validation, "to catch up from", "start_date")
        for rule in self.alert_rules:
            if rule.type == "MustStartBy" and not self.triggers_of("Time"):
                validation.warn(rule.place(), "MustStartBy watches scheduled runs, and there is no Time trigger.")

    @property
    def time_zone(self) -> ZoneInfo:
        return next((trigger.time_zone for trigger in self.triggers), ZoneInfo("UTC"))

    def triggers_of(self, type: str) -> list[Trigger]:
        return [trigger for trigger in self.triggers if trigger.type == type]

    def ticks(self, details: RunSettings) -> Ticks:
        """With no `Time` trigger, each midnight: those are the days of a backfill."""
        clocks = tuple(Clock(one.cron_expression or "", one.time_zone.key) for one in self.triggers_of("Time"))
        is_weekly = {day for clock in clocks for day in parse_cron(clock.expression).weekdays} == set(range(5))
        calendar = details.calendar or (WEEKDAYS if is_weekly else EVERY_DAY)
        return Ticks(clocks or (Clock("0 0 * * *", self.time_zone.key),), calendar, details.run_date_offset)
