"""How names are compared, and the setting types that name a record's field."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, GetCoreSchemaHandler
from pydantic_core import core_schema


def fold(field: str) -> str:
    """Field names match ignoring case and outer spaces."""
    return field.strip().lower()


@lru_cache(4096)
def fold_key(key: str) -> str:
    """Keys and choices match ignoring case and word breaks."""
    return re.sub(r"[\s_-]", "", key).lower()


def slug(name: str) -> str:
    """The name as an Airflow id or a folder name."""
    return re.sub(r"[^\w-]+", "_", name).strip("_")[:120] or "_"


class ReadsFields:
    """A setting's value that reads fields. A processor's needs are worked out from these."""

    def fields_read(self) -> list[str]:
        raise AssertionError(f"{type(self).__name__} must say which fields it reads")


class FieldName(str, ReadsFields):
    """The name of a field that is read."""

    def fields_read(self) -> list[str]:
        return [str(self)]

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, handler(str))


@dataclass(frozen=True)
class FieldOrConstant(ReadsFields):
    """A value given either way: `currency` holds a constant, and `currencySource` names a field."""

    text: str
    is_field: bool

    def fields_read(self) -> list[str]:
        return [self.text] if self.is_field else []


def _spell(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else value


Text = Annotated[str, BeforeValidator(_spell)]
"""A value to put in a record or compare with one. JSON's true, false and null are taken as text."""


def fields_of(*values: FieldOrConstant | None) -> tuple[str, ...]:
    """The names of those that are fields."""
    return tuple(name for value in values if value for name in value.fields_read())
