"""Sinks in which the rows that share a key make one thing, and the fields that some of those things have."""

import hashlib
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import ClassVar, Literal

import polars as pl

from airflow_rcf.books.limits import Code
from airflow_rcf.books.model import FIELD, FROM, IDENTIFIER, MESSAGE, Answer, Field
from airflow_rcf.books.rows import column_as_text, named
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import own_values
from airflow_rcf.plans.counted import SUBJECT, CountedPlan
from airflow_rcf.plans.opening import planning
from airflow_rcf.processors.booking.properties import DATA_TYPES, Sourced
from airflow_rcf.processors.booking.sinks import BookSink, fail_if_null
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ROW
from airflow_rcf.rules.superseded import skip_superseded_entities
from airflow_rcf.settings.errors import Stop, suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, fold

_FIRST = "rcf:first"


class EntitySink(BookSink):
    """A sink that writes one thing, such as a legal entity, for all the rows that share a key."""

    noun: ClassVar[str]
    """What it writes, in the plural."""
    newer_file_amends: ClassVar[bool] = False

    @abstractmethod
    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        """The columns that tell one thing from another."""

    @abstractmethod
    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        """Write these rows, one for each key, and give the book's answers."""

    def collection(self, ctx: StepContext) -> str:
        """What its keys are unique in, such as a dataset."""
        return ""

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows, with whatever each learns from the others."""
        return rows

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self.property_mappings and not self.property_domain:
            validation.warn(
                self.place("property_mappings"), f'"propertyMappings" has no effect: {self.noun} take none.'
            )

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        if not len(staged.rows):
            return
        rows = self.completed(staged.rows.pick())
        if self.newer_file_amends:
            rows = rows.sort(ctx.input.file_rank(), descending=True, maintain_order=True)
        rows = rows.with_columns(pl.first(ROW).over(self.key(rows, ctx)).alias(_FIRST))
        firsts = rows.filter(pl.col(ROW) == pl.col(_FIRST))
        self._warn_of_differences(rows, firsts, ctx)
        firsts = firsts.with_columns(self._subject(firsts, ctx).alias(SUBJECT))
        others = rows.filter(pl.col(ROW) != pl.col(_FIRST)).join(firsts.select(_FIRST, SUBJECT), on=_FIRST)
        with planning(ctx, self.noun) as past:
            plan = CountedPlan(ctx, past, Staged.of(firsts, ctx), partial(self.send, ctx=ctx))
            plan.followers = others
            if not ctx.options.force:
                skip_superseded_entities(plan)
            plan.apply()

    def _subject(self, rows: pl.DataFrame, ctx: StepContext) -> pl.Expr:
        """A write replaces another only if it is of the same values of the same thing, from the same dates."""
        names = list(named(rows, IDENTIFIER).values()) or self.key(rows, ctx)
        dates = [name for name in rows.columns if name.endswith(FROM)]
        texts = (column_as_text(rows, name).fill_null("") for name in [*names, *dates])
        kind = hashlib.sha256(repr([self.collection(ctx), sorted(own_values(rows))]).encode()).hexdigest()[:8]
        return pl.concat_str(pl.lit(kind), *texts, separator="|")

    @staticmethod
    def _warn_of_differences(rows: pl.DataFrame, firsts: pl.DataFrame, ctx: SinkContext) -> None:
        content = [name for name in rows.columns if not name.startswith("rcf:")]
        others = rows.filter(pl.col(ROW) != pl.col(_FIRST)).join(firsts, on=content, how="anti", nulls_equal=True)
        message = pl.format("It has the same key as {} and other values. That row was used.", ctx.input.places())
        ctx.ledger.add(
            "warning", others.join(firsts.select(_FIRST, message.alias(MESSAGE)), on=_FIRST), pl.col(MESSAGE)
        )

    def field_values(
        self, mappings: Sequence["EntityFieldMapping"], fields: Sequence[Field], records: Records, ctx: StepContext
    ) -> dict[str, Value]:
        """A `FIELD` column for each mapping, read as its field's type."""
        known, values = {fold(field.name): field for field in fields}, {}
        for one in mappings:
            field = known.pop(fold(one.target), None)
            if field is None:
                hint = suggest(one.target, [field.name for field in fields])
                raise Stop(f'{one.place("target")}: these {self.noun} have no field "{one.target}".{hint}')
            value = self.typed(one.given, field.data_type, records, ctx)
            if field.data_type == "boolean":
                value = Value(value.data == "true", value.errors, name=value.name)
            values[FIELD + field.name] = fail_if_null(value) if field.is_required or field.is_key else value
        if unmapped := [field.name for field in known.values() if field.is_required or field.is_key]:
            raise Stop(f'{self.place()}: these {self.noun} need the field "{unmapped[0]}", which nothing is mapped to.')
        return values


class EntityFieldMapping(Sourced):
    """A field to fill, and where its value comes from."""

    label = "A field mapping"

    target: str = setting("The field to fill.", also=("targetField", "targetColumn", "name"))


class FieldDefinition(Settings):
    """A field that a custom entity type or a dataset is created with."""

    label = "A field definition"

    name: Code = setting("Its name.", also=("fieldName", "columnName"))
    type: Literal["String", "Text", "Decimal", "Number", "Int", "Integer", "DateTime", "Date", "Boolean"] = setting(
        "How its values are read and stored.", "String", also=("dataType",)
    )
    is_key: bool = setting("In a dataset, whether it is one of the fields that name a series.", False)
    required: bool = setting("Whether a record fails without it.", False, also=("isRequired",))
    lifetime: Literal["Perpetual", "TimeVariant"] = setting("For a custom entity's field.", "Perpetual")
    collection_type: Literal["Single"] = setting("A field holds one value.", "Single")
    display_name: str | None = setting("For people.", None)
    description: str | None = setting("For people.", None)

    @property
    def field(self) -> Field:
        return Field(self.name, DATA_TYPES[self.type], self.is_key, self.required, self.lifetime == "Perpetual")


def mappings_for(mappings: list[EntityFieldMapping], definitions: list[FieldDefinition]) -> list[EntityFieldMapping]:
    """With no mappings, each field is filled from the record's field of that name."""
    return mappings or [EntityFieldMapping(target=one.name, source=FieldName(one.name)) for one in definitions]


def check_fields(
    validation: Validation, mappings: list[EntityFieldMapping], definitions: list[FieldDefinition]
) -> None:
    check_distinct(validation, mappings, "target", "field")
    check_distinct(validation, definitions, "name", "field")
    names: Mapping[str, str] = {fold(one.name): one.name for one in definitions}
    for one in mappings:
        if names and fold(one.target) not in names:
            hint = suggest(one.target, names.values())
            validation.error(one.place("target"), f'No field "{one.target}" is defined.{hint}')


class EntityIdentifier(Settings):
    """A user-defined identifier."""

    label = "An identifier"

    scope: Code = setting("The middle of its key.", also=("identifierScope", "idTypeScope"))
    type: Code = setting("The end of its key.", also=("identifierType", "idTypeCode"))
    source: FieldName = setting(
        "The field that holds its value.", also=("sourceField", "valueSource", "identifierValueSource")
    )

    @property
    def key(self) -> str:
        return f"{self.scope}/{self.type}"
