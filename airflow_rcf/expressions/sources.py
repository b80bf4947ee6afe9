"""Value sources: named values derived from fields and from each other."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Literal

import polars as pl

from airflow_rcf.expressions.arithmetic import calculate
from airflow_rcf.expressions.dates import DateFormat, as_iso_text
from airflow_rcf.expressions.errors import complain, errors_where, first_of
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.patterns import Pattern, extract
from airflow_rcf.expressions.syntax import Condition, Formula, Maths
from airflow_rcf.expressions.values import Value, choose, first_filled, join
from airflow_rcf.settings.errors import suggest
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, Text, fold

_PLAIN_NUMBER = r"0|-?[1-9][0-9]{0,19}|-?(0|[1-9][0-9]{0,19})\.[0-9]{0,17}[1-9]"


class Case(Settings):
    """One branch of a conditional value source."""

    label = "A logical expression"

    condition: Condition | None = setting("When the branch is taken. Empty means always.", None, published=True)
    result: Text = setting("Another value source's exact name, or else a literal.", "", published=True)


class ValueSource(Settings):
    """A new field. Its base value is mapped, then multiplied, then prefixed, then defaulted."""

    label = "A value source"

    name: str = setting("The field that it makes.", published=True)
    source_kind: (
        Literal["Column", "Conditional", "Constant", "Expression", "MathematicalExpression", "ValueMapLookup"] | None
    ) = setting("Which base to use, when several are filled in.", None)
    column_references: list[FieldName] = setting("Base: these fields.", [], published=True)
    value_sources: list[FieldName] = setting("Base: these value sources.", [], published=True)
    value: Text | None = setting("Base: a constant.", None, also=("constant",), published=True, keeps_empty=True)
    logical_expressions: list[Case] = setting("Base: the first branch that holds.", [], published=True)
    mathematical_expression: Maths | None = setting("Base: arithmetic, left to right.", None, published=True)
    expression: Formula | None = setting("Base: a LUSID formula.", None)
    value_conversion: Literal["None", "Concatenate", "FirstNonEmpty", "RegexExtraction"] = setting(
        "How several fields become one value.", "None", published=True
    )
    concatenation_separator: str = setting(
        "What `Concatenate` joins with.", " ", also=("separator",), published=True, keeps_empty=True
    )
    regex_pattern: Pattern | None = setting("What `RegexExtraction` looks for.", None, published=True, tokens="none")
    value_map_name: str | None = setting("A value map to look the value up in.", None, published=True)
    multiplier_value_source_name: FieldName | None = setting("A value source to multiply by.", None, published=True)
    is_currency_identifier: bool = setting("Prefix `CCY_`.", False, also=("currencyIdentifier",), published=True)
    date_formats: list[DateFormat] = setting("Read the value as a date, and give it as ISO text.", [])
    default_value: Text | None = setting(
        "Replaces an empty value, and a failed one with a warning.", None, published=True
    )

    @property
    def _bases(self) -> list[str]:
        filled = {
            "Column": self.column_references or self.value_sources,
            "Conditional": self.logical_expressions,
            "MathematicalExpression": self.mathematical_expression,
            "Expression": self.expression,
            "Constant": self.value,
        }
        bases = [kind for kind, given in filled.items() if given]
        return [self.source_kind] if self.source_kind in bases else bases

    def check(self, validation: Validation) -> None:
        if len(self._bases) > 1:
            validation.error(
                self.place(), f"{self.name} is both {' and '.join(self._bases)}. Keep one, or set sourceKind."
            )
        elif not self._bases and self.value is None and self.default_value is None:
            validation.error(
                self.place(), f"{self.name} needs columnReferences, a value, logicalExpressions or an expression."
            )
        if self.value_conversion == "RegexExtraction":
            self.require(validation, "for RegexExtraction", "regex_pattern")

    def evaluate(self, evaluator: Evaluator, sources: Collection[str]) -> Value:
        fields = evaluator.fields
        value = self._base(evaluator, sources)
        if self.value_map_name:
            value = evaluator.maps[fold(self.value_map_name)].apply(value)
        if self.multiplier_value_source_name:
            value = calculate(value, "*", fields[self.multiplier_value_source_name])
        if self.is_currency_identifier:
            value = value.with_text("CCY_" + value.trimmed.str.strip_prefix("CCY_"))
        if self.date_formats:
            value = as_iso_text(value, self.date_formats)
        if self.default_value is not None:
            if value.errors is not None:
                used = f' {self.name} takes its default, "{self.default_value}".'
                evaluator.warn(complain(value.errors.is_not_null(), value.errors, used))
            value = choose([(value.is_empty, fields.constant(self.default_value))], value)
        return value

    def _base(self, evaluator: Evaluator, sources: Collection[str]) -> Value:
        match self._bases:
            case ["Column"]:
                return self._convert([evaluator.fields[name] for name in self.column_references or self.value_sources])
            case ["Conditional"]:
                return replace(self._branch(evaluator, sources), name=self.name)
            case ["MathematicalExpression"] if self.mathematical_expression:
                return evaluator.value(self.mathematical_expression).number
            case ["Expression"] if self.expression:
                return evaluator.value(self.expression)
        return evaluator.fields.constant(self.value)

    def _convert(self, values: list[Value]) -> Value:
        match self.value_conversion:
            case "Concatenate":
                return replace(join(values, self.concatenation_separator), name=self.name)
            case "FirstNonEmpty":
                return replace(first_filled(values), name=self.name)
            case "RegexExtraction" if self.regex_pattern:
                return extract(values[0], self.regex_pattern)
        return values[0]

    def _branch(self, evaluator: Evaluator, sources: Collection[str]) -> Value:
        fields = evaluator.fields
        branches: list[tuple[pl.Series, Value]] = []
        undecided, errors = fields.flags(True), None
        for case in self.logical_expressions:
            truth = evaluator.within(undecided).test(case.condition)
            errors = first_of(errors, errors_where(truth.errors, undecided))
            undecided &= truth.fails
            is_source = case.result in sources and case.result != self.name
            branches.append((truth.holds, fields[case.result] if is_source else fields.constant(case.result)))
        if any(value.is_number for _, value in branches):  # among numbers, a plain 0 is one too
            literals = (re.fullmatch(_PLAIN_NUMBER, case.result) for case in self.logical_expressions)
            branches = [
                (rows, value.number if is_plain else value)
                for (rows, value), is_plain in zip(branches, literals, strict=True)
            ]
        chosen = choose(branches, fields.constant(None))
        return replace(chosen.failing(errors), errors=first_of(errors, chosen.errors))


class ValueSources:
    """The value sources of one processor, in an order that puts each after those it reads."""

    def __init__(self, sources: Sequence[ValueSource]) -> None:
        self._all = sources
        self._by_name = {fold(source.name): source for source in sources}
        self.names = {source.name for source in sources}
        # A source that reads its own name reads the field that it replaces.
        self._reads = {
            name: {fold(read) for read in self._names_read(source)} & set(self._by_name) - {name}
            for name, source in self._by_name.items()
        }

    def _names_read(self, source: ValueSource) -> list[str]:
        return [
            *source.fields_read(),
            *(case.result for case in source.logical_expressions if case.result in self.names),
        ]

    def fields_read(self) -> list[str]:
        """The fields that must come from outside."""
        reads = ((source, name) for source in self._all for name in source.fields_read())
        return [name for source, name in reads if fold(name) not in self._by_name or fold(name) == fold(source.name)]

    def fields_behind(self, name: str) -> list[str]:
        """The fields from outside that a value depends on. Any other name stands for itself."""
        behind, waiting, seen = [], [name], set()
        while waiting:
            name = waiting.pop()
            source = self._by_name.get(fold(name))
            if source is None:
                behind.append(name)
            elif source.name not in seen:
                seen.add(source.name)
                for read in self._names_read(source):
                    if fold(read) == fold(name):
                        behind.append(str(read))
                    else:
                        waiting.append(str(read))
        return list(dict.fromkeys(behind))

    def check(self, validation: Validation, other_names: Collection[str]) -> None:
        known = set(self._by_name) | {fold(name) for name in other_names}
        for source in self._all:
            if self._by_name[fold(source.name)] is not source:
                validation.error(source.place("name"), f'There are two value sources named "{source.name}".')
            named = {
                "value_sources": source.value_sources,
                "multiplier_value_source_name": list(filter(None, [source.multiplier_value_source_name])),
            }
            for key, names in named.items():
                for name in names:
                    if fold(name) not in known:
                        validation.error(
                            source.place(key), f'There is no value source "{name}".{suggest(name, self.names)}'
                        )
        try:
            TopologicalSorter(self._reads).prepare()
        except CycleError as error:
            cycle = [self._by_name[name] for name in error.args[1]]
            validation.error(
                cycle[0].place(), f"These value sources read each other: {' -> '.join(s.name for s in cycle)}."
            )

    def evaluate(self, evaluator: Evaluator, needed: Collection[str] | None) -> None:
        """Add the sources whose folded names are `needed` (None for all) to the fields, each worked out once."""
        order = list(TopologicalSorter(self._reads).static_order())
        used = set(order if needed is None else needed) & set(order)
        for name in reversed(order):
            if name in used:
                used |= self._reads[name]
        fields = evaluator.fields
        before = set(fields.frame.columns)
        for source in [self._by_name[name] for name in order if name in used]:
            fields[source.name] = source.evaluate(evaluator, self.names)
            used.remove(fold(source.name))
            if needed is not None:  # a long chain would otherwise keep every link in memory
                spent = self._reads[fold(source.name)].difference(needed, *(self._reads[name] for name in used))
                fields.drop(spent)
        added = [source.name for source in self._all if source.name not in before and source.name in fields.frame]
        if added:  # in the order that they were written, for exports
            fields.frame = fields.frame.select(~pl.selectors.by_name(added), pl.selectors.by_name(added))
