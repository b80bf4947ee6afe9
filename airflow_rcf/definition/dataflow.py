"""A checked dataflow. It knows nothing of Airflow."""

import hashlib
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from pathlib import Path

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.definition.documents import Documents
from airflow_rcf.definition.entries import Instance, RunSettings
from airflow_rcf.definition.file_sources import watched_steps
from airflow_rcf.definition.schedule.ticks import Ticks
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import DefinitionError, Diagnostic


@dataclass(frozen=True)
class Dataflow:
    id: str
    instance: Instance
    details: RunSettings
    steps: list[Step]
    """In the one order that a run takes them."""
    documents: Documents
    file: str
    """The definition's own name among the `documents`."""
    warnings: list[Diagnostic]

    def __post_init__(self) -> None:
        triggers = self.instance.triggers_of("File")
        if triggers and not watched_steps(self.steps):
            why = "A File trigger needs an Ingest or Transfer that reads files."
            raise DefinitionError([Diagnostic(triggers[0].place(), why)])

    @cached_property
    def ticks(self) -> Ticks:
        return self.instance.ticks(self.details)

    @property
    def calendar(self) -> str:
        return self.ticks.calendar

    @property
    def graph(self) -> str:
        """Changes when the tasks of its DAG, or their wiring, do."""
        shape = [(step.key, step.processor.title(), step.inputs, step.after) for step in self.steps]
        return hashlib.sha256(repr(shape).encode()).hexdigest()[:16]

    def environment(self, local: Path | None = None) -> Environment:
        """`local` is the folder of a local book to use in place of the connection."""
        return Environment(self.documents.folder.absolute(), self.details.connection_id, local)

    def dates(self, moment: datetime, run_date: date | None = None, file_date: date | None = None) -> Dates:
        if not (run_date or file_date):
            run_date, file_date = self.details.run_date, self.details.file_date
        file_date = file_date or (self.ticks.day_that_loads(run_date) if run_date else self.ticks.day_of(moment))
        return Dates.derive(file_date, self.calendar, self.details.run_date_offset, run_date)
