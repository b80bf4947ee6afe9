"""Creates tasks in the Workflow Service."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

import polars as pl
from pydantic import BeforeValidator

from airflow_rcf.books.limits import Code
from airflow_rcf.books.model import FIELD, Answer, Field
from airflow_rcf.books.rows import column_as_text, named
from airflow_rcf.expressions.syntax import Condition
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.processors.booking.entities import EntityFieldMapping, EntitySink
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ROW
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import fold


class Offset(Settings):
    """A time after the run date."""

    label = "A due date offset"

    days: int = setting("Days.", 0, ge=-3660, le=3660)
    hours: int = setting("Hours.", 0, ge=-87840, le=87840)


def _as_days(given: object) -> object:
    return {"days": given} if isinstance(given, int | str) else given


class Workflow(Evaluating, EntitySink):
    """Creates a task for each record that meets the condition. Running a date again creates no second task."""

    noun = "tasks"

    continue_after_sink: bool = setting("Pass the records on, whether or not they made a task.", True)
    task_definition_scope: Code = setting("The task definition's scope.")
    task_definition_code: Code = setting("The task definition's code.")
    condition: Condition | None = setting("Empty means always.", None)
    field_mappings: list[EntityFieldMapping] = setting("The task's fields. Each is read as its definition's type.", [])
    skip_unknown_fields: bool = setting("Leave out the fields that the task definition lacks.", False)
    trigger: str | None = setting("A trigger to fire as each task is created.", None)
    initial_state: str | None = setting("Has no effect: LUSID's API takes none. Use `trigger`.", None)
    assignee: str | None = setting("Has no effect: LUSID's API takes none. Map a field.", None, also=("assignTo",))
    due_date_offset: Annotated[Offset | None, BeforeValidator(_as_days)] = setting(
        "The due date, as `days` and `hours` after the run date. It needs `dueDateField`.", None
    )
    due_date_field: Code | None = setting("The task field that takes the due date.", None)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_distinct(validation, self.field_mappings, "target", "field")
        lacking = {
            "initial_state": ("an initial state", 'Name the "trigger" that leads to it.'),
            "assignee": ("an assignee", 'Put it in a task field with "fieldMappings".'),
        } | ({} if self.due_date_field else {"due_date_offset": ("a due date", 'Name a task field in "dueDateField".')})
        for name, (what, advice) in lacking.items():
            if getattr(self, name):
                validation.warn(
                    self.place(name), f"LUSID's API has no place for {what}, so this has no effect. {advice}"
                )

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        if self.condition:
            truth = self.evaluator(records, ctx).test(self.condition)
            records.fail(truth.errors)
            records.filter_out(truth.fails)
        fields = ctx.once(Field, lambda: ctx.book.task_fields(self.task_definition_scope, self.task_definition_code))
        mappings = self.field_mappings
        if self.skip_unknown_fields and not ctx.environment.local_folder:  # a local book takes any field
            mappings = [one for one in mappings if fold(one.target) in {fold(field.name) for field in fields}]
        values = self.field_values(mappings, fields or [Field(one.target) for one in mappings], records, ctx)
        if self.due_date_field:
            start, offset = self.instants(None, records, ctx), self.due_date_offset or Offset()
            due = start.data + timedelta(days=offset.days, hours=offset.hours)
            values[FIELD + self.due_date_field] = replace(start, data=due)
        return values | {"correlation_id": records.constant(None)}

    def collection(self, ctx: StepContext) -> str:
        """One date's tasks never replace another's."""
        return str(ctx.dates.run_date)

    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        return [ROW]

    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        """A task is known by its run date and its fields, not its line: a file may be sent again in another order."""
        origin = [ctx.dataflow_id, ctx.step_key, str(ctx.dates.run_date)]
        texts = [column_as_text(rows, name) for name in sorted(named(rows, FIELD).values())]
        repeat = pl.int_range(pl.len()).over(texts) if texts else pl.int_range(pl.len())
        facts = (json.dumps([*origin, *row]).encode() for row in rows.select(repeat, *texts).iter_rows())
        ids = pl.Series("correlation_id", [f"rcf-{hashlib.sha256(each).hexdigest()[:32]}" for each in facts])
        scope, code = self.task_definition_scope, self.task_definition_code
        return ctx.book.create_tasks(scope, code, rows.with_columns(ids), self.trigger)
