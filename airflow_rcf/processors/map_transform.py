"""Renames, tags, expands and derives."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal

import polars as pl

from airflow_rcf.expressions.errors import Errors, errors_where, first_of
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.sources import ValueSource, ValueSources
from airflow_rcf.expressions.syntax import Condition, Node
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.records.batch import FILTERED_FIELD, Records
from airflow_rcf.records.columns import ANY_TYPE, LABEL, TYPE
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, Text, fold

_TRANSFORMS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "Uppercase": lambda text: text.str.to_uppercase(),
    "Lowercase": lambda text: text.str.to_lowercase(),
    "Trim": lambda text: text.str.strip_chars(),
    "StripFromPlus": lambda text: text.str.replace(r"(?s)\+.*", ""),
}


class FieldMapping(Settings):
    """Gives a field a new name, and may tidy its text."""

    label = "A mapping"

    source: FieldName = setting("The field to read.", also=("sourceField",), published=True)
    target: str | None = setting(
        "Its new name. By default it keeps its own.", None, also=("targetField",), published=True
    )
    transform: Literal["None", "Uppercase", "Lowercase", "Trim", "StripFromPlus"] = setting(
        "What to do to its text.", "None", published=True
    )

    @property
    def new_name(self) -> str:
        return self.target or str(self.source)

    def apply(self, value: Value) -> Value:
        if value.is_number or self.transform == "None":
            return value
        return value.with_text(_TRANSFORMS[self.transform](value.text))


class RecordTypeMapping(Settings):
    """Gives a type to the records that meet a condition."""

    label = "A record type mapping"

    record_type: str = setting("The type. `Filtered` keeps a record out of every sink.", published=True)
    condition: Condition | None = setting("Empty means always.", None, also=("when",), published=True)


class Expansion(Settings):
    """Makes several records of one."""

    label = "A record expansion"

    when: Condition | None = setting("Empty means always.", None, also=("condition",), published=True)
    tag_field: str = setting("The field that tells the copies apart.", published=True)
    emit: list[Text] = setting("A tag for each copy.", published=True, min_length=1)


class MapTransform(Evaluating, RowProcessor):
    """Reshapes records, in this order: mappings, record types, expansions, value sources."""

    mappings: list[FieldMapping] = setting(
        "Fields to rename. The others pass unchanged.", [], also=("fieldMappings",), published=True
    )
    record_type_mappings: list[RecordTypeMapping] = setting("The first that holds is used.", [], published=True)
    record_expansions: list[Expansion] = setting("The first that holds is used.", [], published=True)
    value_sources: list[ValueSource] = setting(
        "New fields. They see old names, new names, tags and each other.", [], published=True
    )
    row_identifier_field: str | None = setting("A field or value source whose value labels messages.", None)

    @cached_property
    def _sources(self) -> ValueSources:
        return ValueSources(self.value_sources)

    @property
    def _named_first(self) -> list[str]:
        return [*(one.new_name for one in self.mappings), *(one.tag_field for one in self.record_expansions)]

    def check(self, validation: Validation) -> None:
        super().check(validation)
        self._sources.check(validation, [*self._named_first, *(one.source for one in self.mappings)])
        targets = [fold(one.new_name) for one in self.mappings]
        for at, one in enumerate(self.mappings):
            if targets[at] in targets[:at]:
                validation.error(one.place("target"), f'Two mappings write the field "{one.new_name}".')

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self._reads(), writes=self._writes(), renames=self._renames(), lineage=self._made_from)

    def _reads(self) -> list[str]:
        reads: list[str] = [one.source for one in self.mappings]
        made = {fold(name) for name in self._named_first}
        tested = [name for one in (*self.record_type_mappings, *self.record_expansions) for name in one.fields_read()]
        reads += [name for name in (*tested, *self._sources.fields_read()) if fold(name) not in made]
        label = self.row_identifier_field
        if label and fold(label) not in map(fold, self._writes()):
            reads.append(label)
        return reads

    def _writes(self) -> list[str]:
        return [*self._named_first, *(source.name for source in self.value_sources)]

    def _renames(self) -> Mapping[str, str]:
        kept = {fold(name) for name in self._writes()}
        return {one.source: one.new_name for one in self.mappings if fold(one.source) not in kept}

    def _made_from(self, name: str) -> list[str]:
        old_names = {fold(one.new_name): str(one.source) for one in self.mappings}
        return [old_names.get(fold(field), field) for field in self._sources.fields_behind(name)]

    def apply(self, records: Records, ctx: StepContext) -> Records:
        old_order = records.names
        for name, value in [(one.new_name, one.apply(records[one.source])) for one in self.mappings]:
            records[name] = value
        evaluator = self.evaluator(records, ctx)
        if self.record_type_mappings:
            self._tag(records, evaluator)
        if self.record_expansions:
            self._expand(records, evaluator)
        needs = ctx.needed_ports.get("default", frozenset())
        own = {fold(FILTERED_FIELD), fold(self.row_identifier_field or "")}
        self._sources.evaluate(evaluator, None if needs is None else needs | own)
        if self.row_identifier_field:
            labels = records[self.row_identifier_field].trimmed.zip_with(~records.is_unreadable, records.frame[LABEL])
            records.frame = records.frame.with_columns(labels.alias(LABEL))
        records.drop(self._renames())
        if needs is None and self.mappings:
            self._keep_places(records, old_order)
        return records

    def _tag(self, records: Records, evaluator: Evaluator) -> None:
        matches, errors = _first_matches(evaluator, [one.condition for one in self.record_type_mappings])
        for one, rows in zip(self.record_type_mappings, matches, strict=True):
            records.tag(one.record_type, rows)
        if errors is not None:
            records.fail(errors)
            records.mark(TYPE, errors.is_not_null(), ANY_TYPE)

    def _expand(self, records: Records, evaluator: Evaluator) -> None:
        matches, errors = _first_matches(evaluator, [one.when for one in self.record_expansions])
        records.fail(errors)
        legs = [(one.tag_field, tag, at) for at, one in enumerate(self.record_expansions) for tag in one.emit]
        for field in {one.tag_field for one in self.record_expansions}:
            records[field] = records[field].failing(errors)
        numbers = ([leg for leg, (*_, owner) in enumerate(legs) if owner == at] for at in range(len(matches)))
        copies = pl.coalesce(pl.when(rows).then(pl.lit(own)) for rows, own in zip(matches, numbers, strict=True))
        made = records.expand(pl.select(copies).to_series())
        for leg, (field, tag, _) in enumerate(legs):
            records[field] = choose([(made.eq_missing(leg), records.constant(tag))], records[field])

    def _keep_places(self, records: Records, old_order: list[str]) -> None:
        """A renamed field stays where it was, for exports."""
        new_names = {fold(old): new for old, new in self._renames().items()}
        placed = dict.fromkeys(filter(None, (records.find(new_names.get(fold(name), name)) for name in old_order)))
        first = pl.selectors.by_name(*placed)
        records.frame = records.frame.select(first, ~first)


def _first_matches(evaluator: Evaluator, conditions: list[Node | None]) -> tuple[list[pl.Series], Errors]:
    """For each condition, the rows for which it is the first that holds."""
    undecided, matches, errors = evaluator.fields.flags(True), [], None
    for condition in conditions:
        truth = evaluator.within(undecided).test(condition)
        matches.append(undecided & truth.holds)
        errors = first_of(errors, errors_where(truth.errors, undecided))
        undecided &= truth.fails
    return matches, errors
