"""Writes docs/reference.md from the settings models, and docs/rules.md from the rules: python -m scripts.reference"""

import json
import pkgutil
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from airflow_rcf.authoring.cases import DataflowCase
from airflow_rcf.connectors.contract import CONNECTORS
from airflow_rcf.connectors.database import Database
from airflow_rcf.connectors.files import FileConnector
from airflow_rcf.connectors.http import HttpSettings
from airflow_rcf.definition.entries import Details, Instance, ProcessorEntry, RunSettings, TaskEntry
from airflow_rcf.definition.settings_catalogue import SettingEntry, ValueShape, entries_of, summary_of
from airflow_rcf.flows.processor import PROCESSORS, Processor
from airflow_rcf.formats.contract import PARSERS, WRITERS
from airflow_rcf.formats.table import TableParser
from airflow_rcf.processors.booking.sinks import BookSink
from airflow_rcf.rules import review
from airflow_rcf.settings.keys import inlines_of
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import FieldName, FieldOrConstant

Model = type[Settings]
PAGE = Path(__file__).absolute().parent.parent / "docs/reference.md"
RULES_PAGE = PAGE.with_name("rules.md")
_OPENING = """\
# Reference

`python -m scripts.reference` writes this page from the settings models. Do not edit it.

- **From** says whose key it is. `LUSID`: LUSID's documentation shows this key, or one of its other names. `ours`:
  LUSID publishes no key for it, or has no such setting. Nothing here has been run against a live LUSID tenant.
- Keys and choices ignore case, and `""` means unset. One item may stand for a list of one.
- A **field** is the name of a record's field. A **constant or field** is given either way: `currency` holds a
  constant, and `currencySource` names a field.
- Date tokens work in text. `SECRET:` tokens work only where the description says so.
"""
_RULES_OPENING = """\
# The rules that hold changes

`python -m scripts.reference` writes this page from the rules. Do not edit it.

Each rule reads a sink's [plan](safety.md#plans), and holds the changes that look wrong. If they are right this once,
[approve](operations.md#approve) them. If the feed does this on ordinary days, give the sink the setting that says so.
"""
_RULES = (
    ("Holdings", "The whole portfolio is held.", review.HOLDING_RULES),
    (
        "Transactions",
        "The transaction is held, with its other legs. For a resend, all the changes to its portfolio are.",
        review.TRANSACTION_RULES,
    ),
    ("Quotes", "The quote is held.", review.QUOTE_RULES),
    ("Instruments", "The change is held, unless the records go on to a later step.", review.INSTRUMENT_RULES),
)
_SHARED: dict[Model, str] = {
    RunSettings: "All details",
    Processor: "All processors",
    BookSink: "Book sinks",
    TableParser: "Tables",
    FileConnector: "Systems of files",
    Database: "Databases",
    HttpSettings: "HTTP calls",
}
_WORDS: dict[Any, str] = {
    bool: "true or false",
    int: "whole number",
    float: "number",
    Decimal: "number",
    date: "date",
    datetime: "date and time",
    FieldName: "field",
    FieldOrConstant: "constant or field",
    Any: "JSON",
}
_LIMITS = {"ge": "at least", "gt": "above", "le": "at most"}


class Page:
    def __init__(self) -> None:
        self._sections: dict[str, list[Model]] = {}
        self._titles: dict[Model, str] = {}
        self._add("Definitions", [Instance, Details, TaskEntry, ProcessorEntry, *_models_in("definition")])
        self._add("Processors", _sorted(PROCESSORS.all()))
        self._add("Sources and destinations", _sorted(CONNECTORS.all()))
        self._add("Parsers", _sorted(PARSERS.all()), " parser")
        self._add("Writers", _sorted(WRITERS.all()), " writer")
        self._add("Record capture", _models_in("record_capture"))
        self._add("Test cases", [DataflowCase])
        self._sections["Shared settings"] = list(_SHARED)
        self._titles |= _SHARED
        while nested := [model for model in self._nested() if model not in self._titles]:
            self._add("Nested objects", nested)

    def text(self) -> str:
        contents = (f"- **{name}:** {', '.join(map(self._link, models))}" for name, models in self._sections.items())
        blocks = [_OPENING, "\n".join(contents)]
        for name, models in self._sections.items():
            blocks += [f"## {name}", *(block for model in models for block in self._describe(model))]
        return "\n\n".join(block.strip() for block in blocks if block) + "\n"

    def _add(self, section: str, models: Iterable[Model], suffix: str = "") -> None:
        for model in models:
            if model not in self._titles and model not in _SHARED:
                title = model.title() + suffix
                if title.lower() in map(str.lower, self._titles.values()):
                    title += f" ({model.__module__.rpartition('.')[2].replace('_', ' ')})"
                self._titles[model] = title
                self._sections.setdefault(section, []).append(model)

    def _nested(self) -> Iterator[Model]:
        shapes = [shape for model in self._titles for entry in entries_of(model) for shape in entry.shapes]
        for shape in shapes:
            shapes += shape.members
            yield from [shape.model] if shape.model else ()

    def _link(self, model: Model) -> str:
        anchor = "".join(letter for letter in self._titles[model].lower() if letter.isalnum() or letter in " -")
        return f"[{self._titles[model]}](#{anchor.replace(' ', '-')})"

    def _describe(self, model: Model) -> list[str]:
        bases = [base for base in _SHARED if issubclass(model, base) and base is not model]
        own = [entry for entry in entries_of(model) if not any(_is_from(entry, base) for base in bases)]
        facts = [f"Also named `{alias}`." for alias in getattr(model, "aliases", ())]
        if len(ports := getattr(model, "ports", ())) > 1:
            facts.append(f"Its outputs are {' and '.join(f'`{port}`' for port in ports)}.")
        for inline in inlines_of(model).values():
            default = f", by default `{inline.default}`" if inline.default else ""
            choices = ", ".join(map(self._link, _sorted(inline.registry.all())))
            facts.append(f"`{inline.selector}`{default}, is one of {choices}; that one's keys go beside it.")
        facts += (f"`{label}` stands for `{'.'.join(path)}`." for label, path in model.flat_labels.items())
        facts += [f"It also takes the keys of {' and '.join(map(self._link, bases))}."] if bases else []
        table = ["| Key | Value | Default | From | Meaning |", "|---|---|---|---|---|", *map(self._row, own)]
        summary = "" if model in _SHARED else summary_of(model)
        return [f"### {self._titles[model]}", summary, "\n".join(facts), "\n".join(table) if own else ""]

    def _row(self, entry: SettingEntry) -> str:
        limits = (
            f"{words} {getattr(mark, name):,}"
            for mark in entry.info.metadata
            for name, words in _LIMITS.items()
            if hasattr(mark, name)
        )
        meaning = [entry.info.description or ""]
        meaning += ["Takes `SECRET:` tokens."] if entry.facts.get("tokens") == "secrets" else []
        meaning += [f"Also {', '.join(f'`{key}`' for key in entry.facts['also'])}."] if entry.facts.get("also") else []
        origin = "LUSID" if entry.facts.get("published") else "ours"
        cells = [
            f"`{entry.key}`",
            ", ".join([self._value(entry.shapes), *limits]),
            _default(entry),
            origin,
            " ".join(meaning),
        ]
        return "| " + " | ".join(cell.replace("|", "\\|").replace("\n", " ") for cell in cells) + " |"

    def _value(self, shapes: Iterable[ValueShape]) -> str:
        return " or ".join(dict.fromkeys(map(self._form, shapes)))

    def _form(self, shape: ValueShape) -> str:
        if shape.model:
            return self._link(shape.model)
        if shape.kind is Literal:
            return ", ".join(f"`{choice}`" for choice in shape.choices)
        if shape.kind in (list, dict):
            return f"{'list' if shape.kind is list else 'map'} of {self._value(shape.members)}"
        return _WORDS.get(shape.kind, "text")


def rules_text() -> str:
    blocks = [_RULES_OPENING.strip()]
    for entity, what_is_held, rules in _RULES:
        rows = (f"| {rule.would} | {rule.setting} |" for rule in rules)
        blocks += [f"## {entity}", what_is_held, "\n".join(["| The plan would | Setting |", "|---|---|", *rows])]
    return "\n\n".join(blocks) + "\n"


def _default(entry: SettingEntry) -> str:
    default = entry.info.default
    if entry.info.is_required():
        return "**required**"
    if default in (None, [], {}, "") or isinstance(default, Settings):
        return ""
    return (
        f"`{json.dumps(default.text if isinstance(default, FieldOrConstant) else default, default=str).strip(chr(34))}`"
    )


def _is_from(entry: SettingEntry, base: Model) -> bool:
    inherited = base.model_fields.get(entry.name)
    return inherited is not None and inherited.description == entry.info.description


def _sorted(models: Iterable[Model]) -> list[Model]:
    return sorted(models, key=lambda model: model.title())


def _models_in(package: str) -> list[Model]:
    """A package's settings models, but for those that only lend their keys to others."""
    path = import_module(name := f"airflow_rcf.{package}").__path__
    modules = (import_module(module.name) for module in pkgutil.walk_packages(path, f"{name}."))
    found = [
        item
        for module in modules
        for item in vars(module).values()
        if getattr(item, "__module__", "") == module.__name__
    ]
    models = [item for item in found if isinstance(item, type) and issubclass(item, Settings)]
    return [model for model in models if "label" in vars(model) or not model.__subclasses__()]


if __name__ == "__main__":
    PAGE.write_text(Page().text(), encoding="utf-8")
    RULES_PAGE.write_text(rules_text(), encoding="utf-8")
