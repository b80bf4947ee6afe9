"""Creates and updates legal entities."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import LONGEST_NAME, Code, as_id, as_text
from airflow_rcf.books.model import IDENTIFIER, Answer
from airflow_rcf.expressions.values import Value, first_filled
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.processors.booking.entities import EntityIdentifier, EntitySink
from airflow_rcf.processors.booking.sinks import fail_if_null
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant

_IDENTIFIER = f"{IDENTIFIER}LegalEntity/"
_ENTITY = "rcf:entity"


class UpsertLegalEntities(EntitySink):
    """Makes one legal entity of the rows that share an identifier, from the first of them."""

    aliases: ClassVar = ("UpsertLegalEntity",)
    noun = "legal entities"
    property_domain = "LegalEntity"

    identifier_scope: Code = setting("The middle of the key `LegalEntity/<scope>/<type>`.", also=("idTypeScope",))
    identifier_type: Code = setting("The end of that key.", also=("idTypeCode",))
    identifier_value: FieldOrConstant = setting("The identifier's value.")
    display_name: FieldOrConstant = setting("The entity's name.")
    description: FieldOrConstant | None = setting("Its description.", None)
    additional_identifiers: list[EntityIdentifier] = setting("Its other identifiers. An empty one is left out.", [])
    any_identifier: bool = setting("A record may lack the main identifier, if it has another.", False)

    @property
    def _primary(self) -> str:
        return f"{self.identifier_scope}/{self.identifier_type}"

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_distinct(validation, self.additional_identifiers, "key", "identifier")
        for one in self.additional_identifiers:
            if one.key == self._primary:
                validation.error(one.place(), f'"{one.key}" is already the main identifier.')

    @property
    def _identifiers(self) -> list[str]:
        return [_IDENTIFIER + key for key in (self._primary, *(one.key for one in self.additional_identifiers))]

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        main = as_id(records[self.identifier_value])
        others = [as_id(records[one.source]) for one in self.additional_identifiers]
        needed = replace(first_filled([main, *others]), name=main.name) if self.any_identifier else main
        return {
            **dict(zip(self._identifiers, [main.failing(fail_if_null(needed).errors), *others], strict=True)),
            "display_name": fail_if_null(as_text(records[self.display_name], LONGEST_NAME)),
            **({"description": as_text(records[self.description], LONGEST_NAME)} if self.description else {}),
            **self.property_values(records, ctx),
        }

    def completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A row that lacks the main identifier joins the first entity with which it shares another."""
        names, entity = self._identifiers, pl.col(_ENTITY)
        if not (self.any_identifier and names[1:]):
            return rows.with_columns(pl.col(names[0]).alias(_ENTITY))
        rows = rows.with_columns(pl.lit(None, pl.String).alias(_ENTITY))
        for at, name in enumerate(names):
            rows = rows.with_columns(entity.fill_null(f"{at}:" + pl.col(name)))
            if not rows[_ENTITY].has_nulls():
                break
            for other in names[at + 1 :]:
                sharer = pl.when(pl.col(other).is_not_null()).then(entity.drop_nulls().first().over(other))
                rows = rows.with_columns(entity.fill_null(sharer))
        return rows.with_columns(
            pl.col(name).fill_null(pl.col(name).drop_nulls().first().over(entity))
            for name in names
            if rows[name].has_nulls()
        )

    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        return [_ENTITY]

    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        return ctx.book.upsert_legal_entities(rows, self.properties)
