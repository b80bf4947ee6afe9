"""What the settings models say of themselves. The JSON Schema and the reference page are both made from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from inspect import cleandoc
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic.alias_generators import to_camel
from pydantic.fields import FieldInfo

from airflow_rcf.settings.keys import keys_of
from airflow_rcf.settings.model import Settings


@dataclass(frozen=True)
class ValueShape:
    """One form that a setting's value may take."""

    kind: Any
    """A class, or `Literal`, or `Any`."""
    members: tuple["ValueShape", ...] = ()
    """The forms of a list's items, or of an object's values."""
    choices: tuple[str, ...] = ()

    @property
    def model(self) -> type[Settings] | None:
        return self.kind if isinstance(self.kind, type) and issubclass(self.kind, Settings) else None


@dataclass(frozen=True)
class SettingEntry:
    """One setting."""

    name: str
    spellings: list[str]
    info: FieldInfo

    @property
    def key(self) -> str:
        return to_camel(self.name)

    @property
    def shapes(self) -> tuple[ValueShape, ...]:
        return tuple(_shapes(self.info.annotation))

    @property
    def facts(self) -> dict[str, Any]:
        """As `setting` declared them."""
        return self.info.json_schema_extra if isinstance(self.info.json_schema_extra, dict) else {}


def entries_of(model: type[Settings]) -> list[SettingEntry]:
    spellings: dict[str, list[str]] = {}
    for key in keys_of(model).values():
        spellings.setdefault(key.name, []).append(key.spelling)
    return [SettingEntry(name, each, model.model_fields[name]) for name, each in spellings.items()]


def summary_of(model: type[Settings]) -> str:
    return cleandoc(model.__doc__ or "")


def _shapes(annotation: Any) -> Iterator[ValueShape]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from _shapes(arguments[0])
    elif origin in (Union, UnionType):
        for argument in arguments:
            yield from _shapes(argument)
    elif origin is Literal:
        yield ValueShape(Literal, choices=arguments)
    elif annotation is not NoneType:
        yield ValueShape(origin or annotation, tuple(_shapes(arguments[-1])) if origin else ())
