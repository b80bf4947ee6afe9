"""Declaring a setting, and the keys under which users may write it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, Field
from pydantic.alias_generators import to_camel

from airflow_rcf.settings.names import FieldOrConstant, fold_key
from airflow_rcf.settings.registry import Registry

Found = TypeVar("Found")
TokenUse = Literal["none", "dates", "secrets"]


def setting(
    description: str,
    default: Any = ...,
    *,
    also: tuple[str, ...] = (),
    published: bool = False,
    tokens: TokenUse = "dates",
    keeps_empty: bool = False,
    **limits: Any,
) -> Any:
    """Declare a setting. With no default it is required.

    `also` lists other keys for it. `published` marks a key that LUSID documents. `tokens` says which are filled in:
    a secret is revealed only where its value cannot reach a record. `keeps_empty` makes "" a value.
    """
    facts: dict[str, Any] = {"also": list(also), "published": published, "tokens": tokens, "keepsEmpty": keeps_empty}
    return Field(default, description=description, json_schema_extra=facts, **limits)


@dataclass(frozen=True)
class Inline:
    """Marks a setting that holds one of a registry's models, whose keys sit beside the `selector` that picks it."""

    selector: str
    registry: Registry[Any]
    default: str | None = None
    also: tuple[str, ...] = ()

    @property
    def selectors(self) -> set[str]:
        return {fold_key(key) for key in (self.selector, *self.also)}


@dataclass(frozen=True)
class Key:
    """One way to write a setting."""

    name: str
    spelling: str
    choices: dict[str, str]
    tokens: TokenUse
    keeps_empty: bool
    is_list: bool
    is_nested: bool
    names_field: bool | None = None
    """For a `FieldOrConstant`: whether this is the `…Source` form."""

    def convert(self, value: Any) -> Any:
        if self.names_field is not None:
            return FieldOrConstant(str(value), self.names_field)
        if self.choices and isinstance(value, list):
            return [self.convert(item) for item in value]
        return self.choices.get(fold_key(value), value) if self.choices and isinstance(value, str) else value


def _per_model(function: Callable[[type[BaseModel]], Found]) -> Callable[[type[BaseModel]], Found]:
    """`cache`, with a signature that takes a model's class."""
    return cache(function)


@_per_model
def inlines_of(model: type[BaseModel]) -> dict[str, Inline]:
    return {
        name: mark for name, info in model.model_fields.items() for mark in info.metadata if isinstance(mark, Inline)
    }


@_per_model
def keys_of(model: type[BaseModel]) -> dict[str, Key]:
    """Every key of the model, folded. A setting's main spelling comes first."""
    keys: dict[str, Key] = {}
    for name, info in model.model_fields.items():
        if name in inlines_of(model):
            continue
        facts: Any = info.json_schema_extra or {}
        kinds = list(_kinds(info.annotation))
        key = Key(
            name,
            to_camel(name),
            choices={fold_key(kind): kind for kind in kinds if isinstance(kind, str)},
            tokens=facts.get("tokens", "dates"),
            keeps_empty=facts.get("keepsEmpty", False),
            is_list=kinds[0] is list,
            is_nested=any(isinstance(kind, type) and issubclass(kind, BaseModel) for kind in kinds),
        )
        for spelling in (key.spelling, *facts.get("also", ())):
            if FieldOrConstant in kinds:
                for form in (f"{spelling}Source", f"{spelling}SourceField"):
                    keys[fold_key(form)] = replace(key, spelling=form, names_field=True)
            keys[fold_key(spelling)] = replace(
                key, spelling=spelling, names_field=False if FieldOrConstant in kinds else None
            )
    return keys


def _kinds(annotation: Any) -> Iterator[Any]:
    """The containers, types and literal values in an annotation, outermost first."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin not in (Union, UnionType, Annotated, Literal):
        yield origin or annotation
    if origin is Annotated:
        arguments = arguments[:1]
    for argument in arguments:
        yield from _kinds(argument)
