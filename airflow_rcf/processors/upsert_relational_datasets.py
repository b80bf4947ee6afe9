"""Writes the data points of a relational dataset, and creates the dataset."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import Code, as_code, as_text
from airflow_rcf.books.model import FIELD, Answer, Field, TypeDefinition
from airflow_rcf.expressions.errors import complain
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.processors.booking.entities import (
    EntityFieldMapping,
    EntitySink,
    FieldDefinition,
    check_fields,
    mappings_for,
)
from airflow_rcf.processors.booking.sinks import fail_if_null
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant

_ENTITY = ("entity_scope", "identifier_scope", "identifier_type", "identifier_value")


class UpsertRelationalDatasets(EntitySink):
    """Writes a data point for each series and instant, from its first row in the newest file that has it."""

    aliases: ClassVar = ("UpsertRelationalDataset",)
    noun = "data points"
    newer_file_amends = True

    scope: Code = setting("The dataset's scope.")
    code: Code = setting("The dataset's code.")
    create_if_not_exists: bool = setting("Create the dataset if the book lacks it.", True)
    display_name: str | None = setting("A new dataset's name. By default, its code.", None)
    description: str | None = setting("A new dataset's description. By default, its code.", None)
    column_definitions: list[FieldDefinition] = setting("A new dataset's fields.", [])
    column_mappings: list[EntityFieldMapping] = setting(
        "By default, each field comes from the record's of that name.", []
    )
    entity_type: FieldOrConstant = setting("What the points are about, such as `Portfolio` or `Instrument`.")
    entity_scope: FieldOrConstant | None = setting("The scope of the entity that a point is about.", None)
    identifier_scope: FieldOrConstant | None = setting("The scope of that entity's identifier.", None)
    identifier_type: FieldOrConstant | None = setting("The type of that identifier.", None)
    identifier_value: FieldOrConstant | None = setting("The value of that identifier.", None)
    data_series_scope: FieldOrConstant | None = setting("By default, the dataset's scope.", None)
    effective_at: FieldOrConstant | None = setting("By default, `effectiveAtDefault`, or else the run date.", None)
    effective_at_default: str | None = setting("The date for records that have none.", None)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_fields(validation, self.column_mappings, self.column_definitions)
        if not self.column_definitions:
            self.require(validation, 'or "columnDefinitions"', "column_mappings")
        elif all(one.is_key for one in self.column_definitions):
            validation.error(self.place("column_definitions"), "A dataset needs a column that is not a key.")

    def field_use(self) -> FieldUse:
        by_name = [] if self.column_mappings else [one.name for one in self.column_definitions]
        return FieldUse(reads=[*self.fields_read(), *by_name])

    def _fields(self, ctx: StepContext) -> list[Field]:
        def find() -> list[Field]:
            fields = ctx.book.dataset_fields(self.scope, self.code)
            if fields is not None:
                return fields
            if not self.create_if_not_exists or not self.column_definitions:
                needs = 'To create it needs "createIfNotExists" and "columnDefinitions".'
                raise Stop(f"There is no dataset {self.scope}/{self.code}. {needs}")
            return [one.field for one in self.column_definitions]

        return ctx.once(Field, find)

    def _keys(self, ctx: StepContext) -> list[str]:
        return [field.name for field in self._fields(ctx) if field.is_key]

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        mappings = mappings_for(self.column_mappings, self.column_definitions)
        fields = self.field_values(mappings, self._fields(ctx), records, ctx)
        is_bare = records.flags(True)
        for name in fields.keys() - {FIELD + key for key in self._keys(ctx)}:
            is_bare &= fields[name].data.is_null()
        return {
            **fields,
            **{name: fail_if_null(as_text(records[given])) for name in _ENTITY if (given := getattr(self, name))},
            "series_scope": fail_if_null(
                as_code(records[self.data_series_scope or FieldOrConstant(self.scope, is_field=False)])
            ),
            "entity_type": fail_if_null(as_code(records[self.entity_type])),
            "effective_at": self._instants(records, ctx).failing(complain(is_bare, "A data point needs a value.")),
        }

    def _instants(self, records: Records, ctx: StepContext) -> Value:
        default = FieldOrConstant(self.effective_at_default, is_field=False) if self.effective_at_default else None
        instants = self.instants(self.effective_at or default, records, ctx)
        if self.effective_at and default:
            instants = choose(
                [(~records[self.effective_at].is_empty, instants)], self.instants(default, records, ctx)
            ).failing(records[self.effective_at].errors)
        return fail_if_null(instants)

    def collection(self, ctx: StepContext) -> str:
        return f"{self.scope}/{self.code}"

    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        entity = [name for name in _ENTITY if name in rows]
        return ["series_scope", "effective_at", *entity, *(FIELD + key for key in self._keys(ctx))]

    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        if ctx.book.dataset_fields(self.scope, self.code) is None:
            shape = TypeDefinition(self.display_name or self.code, self.description or self.code, self._fields(ctx))
            ctx.book.define_dataset(self.scope, self.code, rows["entity_type"][0], shape)
        return ctx.book.upsert_data_points(self.scope, self.code, rows, self._keys(ctx))
