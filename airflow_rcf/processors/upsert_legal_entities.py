"""Creates and updates legal entities."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import polars as pl

from airflow_rcf.books.book import IDENTIFIER, Answer
from airflow_rcf.books.rules import LONGEST_NAME, Code, as_id, as_text
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.records import Records
from airflow_rcf.flows.work import Work
from airflow_rcf.processors.booking.entities import EntitySink, Identifier, check_distinct
from airflow_rcf.processors.booking.sinks import required
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Reading
from airflow_rcf.settings.names import Given

_IDENTIFIER = f"{IDENTIFIER}LegalEntity/"


class UpsertLegalEntities(EntitySink):
    """Makes one legal entity of the rows that share an identifier, from the first of them."""

    aliases: ClassVar = ("UpsertLegalEntity",)
    noun = "legal entities"
    property_domain = "LegalEntity"

    identifier_scope: Code = setting("The middle of the key `LegalEntity/<scope>/<type>`.", also=("idTypeScope",))
    identifier_type: Code = setting("The end of that key.", also=("idTypeCode",))
    identifier_value: Given = setting("The identifier's value.")
    display_name: Given = setting("The entity's name.")
    description: Given | None = setting("Its description.", None)
    additional_identifiers: list[Identifier] = setting("Its other identifiers. An empty one is left out.", [])

    @property
    def _primary(self) -> str:
        return f"{self.identifier_scope}/{self.identifier_type}"

    def check(self, reading: Reading) -> None:
        super().check(reading)
        check_distinct(reading, self.additional_identifiers, "key")
        for one in (one for one in self.additional_identifiers if one.key == self._primary):
            reading.error(one.place(), f'"{one.key}" is already the main identifier.')

    def prepare(self, records: Records, work: Work) -> dict[str, Value]:
        return {
            _IDENTIFIER + self._primary: required(as_id(records[self.identifier_value])),
            **{_IDENTIFIER + one.key: as_id(records[one.source]) for one in self.additional_identifiers},
            "display_name": required(as_text(records[self.display_name], LONGEST_NAME)),
            **({"description": as_text(records[self.description], LONGEST_NAME)} if self.description else {}),
            **self.property_values(records, work),
        }

    def key(self, rows: pl.DataFrame, work: Work) -> Sequence[str]:
        return [_IDENTIFIER + self._primary]

    def send(self, rows: pl.DataFrame, work: Work) -> Iterable[Answer]:
        return work.book.upsert_legal_entities(rows, self.properties)
