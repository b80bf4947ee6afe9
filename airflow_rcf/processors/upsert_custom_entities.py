"""Creates and updates custom entities, and their type."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import LONGEST_LABEL, LONGEST_NAME, Code, as_code, as_text
from airflow_rcf.books.model import IDENTIFIER, Answer, Field, TypeDefinition
from airflow_rcf.expressions.values import Value, first_filled
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.processors.booking.entities import (
    EntityFieldMapping,
    EntityIdentifier,
    EntitySink,
    FieldDefinition,
    check_fields,
    mappings_for,
)
from airflow_rcf.processors.booking.sinks import fail_if_null
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName

_IDENTIFIER = f"{IDENTIFIER}CustomEntity/"


class UpsertCustomEntities(EntitySink):
    """Makes one custom entity of the rows that share the first identifier, from the first of them."""

    aliases: ClassVar = ("UpsertCustomEntity",)
    noun = "custom entities"
    property_domain = "CustomEntity"

    entity_type_name: Code = setting("The type's name, without `~`.")
    create_type_if_not_exists: bool = setting("Create the type if the book lacks it.", True)
    display_name: str | None = setting("The type's display name. By default, its name.", None)
    description: str | None = setting("The type's description. By default, its name.", None)
    display_name_source: FieldName | None = setting("An entity's name. By default, its first identifier.", None)
    description_source: FieldName | None = setting("An entity's description. By default, its name.", None)
    identifiers: list[EntityIdentifier] = setting(
        "The first is required. Another that is empty is left out.", min_length=1
    )
    field_schema: list[FieldDefinition] = setting("The fields of a new type. By default, those mapped, as text.", [])
    field_mappings: list[EntityFieldMapping] = setting(
        "By default, each field comes from the record's of that name.", []
    )

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_distinct(validation, self.identifiers, "key", "identifier")
        check_fields(validation, self.field_mappings, self.field_schema)

    def field_use(self) -> FieldUse:
        by_name = [] if self.field_mappings else [one.name for one in self.field_schema]
        return FieldUse(reads=[*self.fields_read(), *by_name])

    def _fields(self, ctx: StepContext) -> list[Field]:
        fields = ctx.book.entity_fields(self.entity_type_name)
        if fields is not None:
            return fields
        if not self.create_type_if_not_exists:
            raise Stop(f'There is no custom entity type "{self.entity_type_name}", and createTypeIfNotExists is off.')
        return [one.field for one in self.field_schema] or [Field(one.target) for one in self.field_mappings]

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        values = {_IDENTIFIER + one.key: as_code(records[one.source], LONGEST_LABEL) for one in self.identifiers}
        name = values[self._primary] = fail_if_null(values[self._primary])
        if self.display_name_source:
            name = records[self.display_name_source]
        description = first_filled([records[self.description_source], name]) if self.description_source else name
        mappings = mappings_for(self.field_mappings, self.field_schema)
        return {
            **values,
            "display_name": fail_if_null(as_text(name, LONGEST_NAME)),
            "description": as_text(description, LONGEST_NAME),
            **self.field_values(mappings, ctx.once(Field, lambda: self._fields(ctx)), records, ctx),
            **self.property_values(records, ctx),
        }

    @property
    def _primary(self) -> str:
        return _IDENTIFIER + self.identifiers[0].key

    def collection(self, ctx: StepContext) -> str:
        return self.entity_type_name

    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        return [self._primary]

    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        type = self.entity_type_name
        if ctx.book.entity_fields(type) is None:
            shape = TypeDefinition(self.display_name or type, self.description or type, self._fields(ctx))
            ctx.book.define_entity_type(type, shape)
        return ctx.book.upsert_custom_entities(type, rows, self.properties)
