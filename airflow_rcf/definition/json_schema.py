"""A JSON Schema of definitions, for editors. It allows what loads: keys and choices in any case, and "" for unset."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from pydantic import BeforeValidator

from airflow_rcf.definition.entries import Details, Instance, ProcessorEntry, TaskEntry
from airflow_rcf.definition.settings_catalogue import SettingEntry, ValueShape, entries_of, summary_of
from airflow_rcf.flows.processor import PROCESSORS
from airflow_rcf.settings.keys import inlines_of
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold_key
from airflow_rcf.settings.registry import Registry

Schema = dict[str, Any]
_UNSET: Schema = {"enum": [None, "", [], {}]}
_TEXT: Schema = {"type": ["string", "number", "boolean"]}
_NUMERAL: Schema = {"type": "string", "pattern": r"^\s*[+-]?[0-9.]+\s*$"}
_SIMPLE: dict[Any, Schema] = {
    Any: {},
    bool: {"anyOf": [{"type": "boolean"}, {"type": "string", "pattern": "^([Tt]rue|[Ff]alse)$"}]},
    int: {"anyOf": [{"type": "integer"}, _NUMERAL]},
    float: {"anyOf": [{"type": "number"}, _NUMERAL]},
}


def json_schema() -> Schema:
    schemas = _Schemas()
    processor = schemas.object(ProcessorEntry, {"processor_type": _choice(_titles(PROCESSORS))})
    processor["allOf"] = [
        {
            "if": _names(model),
            "then": {"properties": dict.fromkeys(("config", "Config"), _or_unset(schemas.reference(model)))},
        }
        for model in PROCESSORS.all()
    ]
    schemas.defined["processor"] = processor
    schemas.defined["task"] = schemas.object(TaskEntry, {"processors": _list({"$ref": "#/$defs/processor"})})
    tasks = {"tasks": _list({"$ref": "#/$defs/task"})}
    # The details of other kinds of integration have keys of their own.
    details = {"if": {"required": ["tasks"]}, "then": schemas.object(Details, tasks)}
    top = schemas.object(Instance, {"details": details, **tasks}, beside=[Details])
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "An airflow-rcf definition",
        # A file with the key "tasks" near its start would be taken for a definition, if it were kept among them.
        "$defs": schemas.defined,
        **top,
    }


class _Schemas:
    def __init__(self) -> None:
        self.defined: dict[str, Schema] = {}

    def reference(self, model: type[Settings]) -> Schema:
        name = f"{model.__module__.removeprefix('airflow_rcf.')}.{model.__name__}"
        if name not in self.defined:
            self.defined[name] = {}  # a model may hold others of its own kind
            self.defined[name] = self.object(model, {})
        return {"$ref": f"#/$defs/{name}"}

    def object(
        self, model: type[Settings], given: Mapping[str, Schema], beside: Iterable[type[Settings]] = ()
    ) -> Schema:
        """`given` has the schemas of settings whose type does not tell. The keys of those `beside` are allowed too."""
        forms: dict[str, list[Schema]] = {label: [_TEXT] for label in model.flat_labels}
        descriptions: dict[str, str] = {}
        models = [model, *beside]
        for inline in inlines_of(model).values():
            forms |= {selector: [_choice(_titles(inline.registry))] for selector in (inline.selector, *inline.also)}
            models += inline.registry.all()
        for each in models:
            for entry in entries_of(each):
                form = given.get(entry.name) or self._value(entry)
                description = f"{entry.info.description}{' Required.' if entry.info.is_required() else ''}"
                for spelling in entry.spellings:
                    descriptions.setdefault(spelling, description)
                    known = forms.setdefault(spelling, [])
                    if form not in known:
                        known.append(form)
        properties = {key: {"description": descriptions.get(key, ""), **_or_unset(*forms[key])} for key in forms}
        return {
            "description": summary_of(model),
            "type": "object",
            "properties": properties,
            "patternProperties": {_any_case(properties): {}},
            "additionalProperties": _UNSET,
        }

    def _value(self, entry: SettingEntry) -> Schema:
        if any(isinstance(mark, BeforeValidator) for mark in entry.info.metadata):
            return {}  # it takes more forms than its type says
        return self._any_of(entry.shapes)

    def _any_of(self, shapes: Iterable[ValueShape]) -> Schema:
        forms = [self._form(shape) for shape in shapes]
        return forms[0] if len(forms) == 1 else {"anyOf": forms}

    def _form(self, shape: ValueShape) -> Schema:
        if shape.model:
            return self.reference(shape.model)
        if shape.kind is list:
            return _list(self._any_of(shape.members))
        if shape.kind is dict:
            return {"type": "object", "additionalProperties": _or_unset(self._any_of(shape.members))}
        return _choice(shape.choices) if shape.kind is Literal else _SIMPLE.get(shape.kind, _TEXT)


def _or_unset(*forms: Schema) -> Schema:
    return {"anyOf": [*forms, _UNSET]}


def _list(item: Schema) -> Schema:
    """One item may stand for a list of one."""
    return {"if": {"type": "array"}, "then": {"items": item}, "else": item}


def _choice(choices: Iterable[str]) -> Schema:
    return {"anyOf": [{"enum": list(choices)}, {"type": "string", "pattern": _any_case(choices)}]}


def _names(processor: type[Settings]) -> Schema:
    name = {"type": "string", "pattern": _any_case([processor.title(), *getattr(processor, "aliases", ())])}
    return {"anyOf": [{"properties": {key: name}, "required": [key]} for key in ("processorType", "type")]}


def _titles(registry: Registry[Any]) -> list[str]:
    return sorted(name for model in registry.all() for name in (model.title(), *getattr(model, "aliases", ())))


def _any_case(names: Iterable[str]) -> str:
    """JSON Schema's patterns have no flag for ignoring case."""
    spelt = ("".join(f"[{letter}{letter.upper()}]" for letter in fold_key(name)) for name in names)
    return f"^({'|'.join(spelt)})$"
