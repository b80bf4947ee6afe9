"""Data quality rules."""

from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

import polars as pl

from airflow_rcf.expressions.comparisons import is_any_of, orders
from airflow_rcf.expressions.dates import DateFormat, read_dates
from airflow_rcf.expressions.errors import Errors, complain, errors_where, first_of, null_unless
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.patterns import Pattern, matches
from airflow_rcf.expressions.syntax import Condition, Node
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import BatchesByPort, Batching, RowProcessor
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ROW
from airflow_rcf.settings.errors import Stop, quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, Text

ERRORS_FIELD = "_DQErrors"
FailMode = Literal["Fail", "Flag", "Report", "Reject"]
_NEEDS = {
    "Regex": "pattern",
    "GreaterThan": "value",
    "LessThan": "value",
    "In": "values",
    "InSet": "values",
    "DateFormat": "format",
}


class QualityRule(Settings):
    """One test. Only `Required` objects to an empty value."""

    label = "A rule"

    name: str | None = setting("What messages call it.", None, published=True)
    check_type: Literal[
        "Required",
        "Regex",
        "GreaterThan",
        "LessThan",
        "Range",
        "In",
        "InSet",
        "UniqueInBatch",
        "DateFormat",
        "Condition",
    ] = setting("The kind of test. `UniqueInBatch` looks over the whole flow.", also=("check",), published=True)
    field: FieldName | None = setting("The field to test.", None, published=True)
    when: Condition | None = setting("The records that it applies to.", None, published=True)
    pattern: Pattern | None = setting("For `Regex`.", None, also=("regexPattern",), published=True, tokens="none")
    value: Text | None = setting("For `GreaterThan` and `LessThan`.", None, published=True)
    min: Text | None = setting("For `Range`: the least value allowed.", None, also=("minValue",))
    max: Text | None = setting("For `Range`: the greatest value allowed.", None, also=("maxValue",))
    values: list[Text] = setting("For `In` and `InSet`.", [], also=("allowedValues",), published=True)
    format: list[DateFormat] = setting("For `DateFormat`.", [], also=("dateFormats",), published=True)
    condition: Condition | None = setting("For `Condition`: what must hold.", None)
    severity: Literal["Error", "Warning"] = setting(
        "A warning changes nothing for the record.", "Error", published=True
    )
    fail_mode: FailMode | None = setting("In place of the processor's.", None)
    message: str | None = setting("Added to the message.", None, also=("errorMessage",))

    def check(self, validation: Validation) -> None:
        why = f"for {self.check_type}"
        self.require(validation, why, "condition" if self.check_type == "Condition" else "field")
        if self.check_type in _NEEDS:
            self.require(validation, why, _NEEDS[self.check_type])
        if self.check_type == "Range" and self.max is None:
            self.require(validation, f'or "max" {why}', "min")

    def test(self, evaluator: Evaluator, repeats: pl.Series | None) -> tuple[Errors, Errors]:
        """How each record breaks the rule, and why any could not be tested."""
        applies = evaluator.test(self.when)
        value = evaluator.fields[self.field] if self.field else evaluator.fields.constant(None)
        if self.check_type == "Condition":
            truth = evaluator.within(applies.holds).test(self.condition)
            broken, errors = truth.fails, truth.errors
            why: list[str | pl.Series] = [f'{value.name} is "', value.text, '".'] if self.field else []
        else:
            broken, complaint, errors = self._judge(value, evaluator.fields.frame, repeats)
            errors = first_of(value.errors, errors)
            is_required = self.check_type == "Required"
            broken = broken if is_required else broken & ~value.is_empty
            why = [f"{value.name} is empty."] if is_required else [f'{value.name} "', value.text, f'" {complaint}.']
        broken &= applies.holds if errors is None else applies.holds & errors.is_null()
        own = [f"{self.message.rstrip('.')}." + " " * bool(why)] if self.message else []
        title = f'Rule "{self.name or self.check_type}" failed' + (": " if own or why else ".")
        return complain(broken, title, *own, *why), first_of(applies.errors, errors_where(errors, applies.holds))

    def _judge(self, value: Value, frame: pl.DataFrame, repeats: pl.Series | None) -> tuple[pl.Series, str, Errors]:
        match self.check_type:
            case "Regex" if self.pattern:
                fits, errors = matches(value.with_text(value.trimmed), self.pattern)
                return ~fits, f"does not match {self.pattern}", errors
            case "In" | "InSet":
                truth = is_any_of(value, [Node("text", allowed) for allowed in self.values])
                return ~truth.holds, f"is not one of {quoted(self.values)}", truth.errors
            case "DateFormat":
                return (
                    read_dates(value, self.format).data.is_null(),
                    f"is not a date as {' or '.join(self.format)}",
                    None,
                )
            case "UniqueInBatch" if repeats is not None:
                return frame[ROW].is_in(repeats.implode()), "has come before", None
            case "Required":
                return value.is_empty, "", None
        return self._judge_bounds(value)

    def _judge_bounds(self, value: Value) -> tuple[pl.Series, str, Errors]:
        bounds = {
            "GreaterThan": [("gt", "greater than", self.value)],
            "LessThan": [("lt", "less than", self.value)],
        }.get(self.check_type, [("gte", "at least", self.min), ("lte", "at most", self.max)])
        given = [(word, f"{words} {bound}", bound) for word, words, bound in bounds if bound is not None]
        truths = [orders(value, word, Value.constant(bound, len(value.data))) for word, _, bound in given]
        # Text that is no number breaks the rule. One that depends on a missing setting fails, and names the setting.
        errors = first_of(*(truth.errors for truth in truths))
        unsure = None if errors is None else errors_where(errors, errors.str.contains("decimalSeparator", literal=True))
        return ~(truths[0].holds & truths[-1].holds), "is not " + " and ".join(words for _, words, _ in given), unsure


class DQCheck(Evaluating, RowProcessor):
    """Tests each record. Those that fail or are flagged also leave by the output `failed`, with `_DQErrors`."""

    aliases: ClassVar = ("DataQualityCheck",)
    ports = ("default", "failed")

    fail_mode: FailMode = setting(
        "`Fail` fails the record, `Flag` skips it with a warning, `Report` puts the messages in `_DQErrors` and lets "
        "it go on, and `Reject` stops the run.",
        "Fail",
        published=True,
    )
    rules: list[QualityRule] = setting("Every rule is tried on every record.", published=True)

    @property
    def _checks_repeats(self) -> bool:
        return any(rule.check_type == "UniqueInBatch" for rule in self.rules)

    @property
    def batching(self) -> Batching:
        return Batching.LOOK_AHEAD if self._checks_repeats else Batching.EACH

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.fields_read(), writes=[ERRORS_FIELD])

    def tell_downstream(self, upstream: Upstream, port: Port) -> Upstream:
        if self._checks_repeats:
            upstream = replace(upstream, repeat_checks=upstream.repeat_checks | {port.step_number})
        return replace(upstream, has_only_leftovers=True) if port.name == "failed" else upstream

    def apply(self, records: Records, ctx: StepContext) -> BatchesByPort:
        evaluator, untested = self.evaluator(records, ctx), []
        broken: dict[str, list[Errors]] = {mode: [] for mode in ("Warn", "Fail", "Flag", "Report", "Reject")}
        for at, rule in enumerate(self.rules):
            repeats = None
            if rule.check_type == "UniqueInBatch":
                repeats = ctx.once(at, partial(self._repeats, rule, ctx))
            messages, errors = rule.test(evaluator, repeats)
            if rule.severity == "Warning":
                broken["Warn"].append(first_of(errors, messages))
            else:
                broken[rule.fail_mode or self.fail_mode].append(messages)
                untested.append(errors)
        before = records.where(records.live) if "failed" in ctx.needed_ports else None
        was_live = records.live
        records.warn(_joined(*broken["Warn"]))
        self._reject(records, errors_where(_joined(*broken["Reject"]), was_live), ctx)
        failures, flags = _joined(first_of(*untested), *broken["Fail"]), _joined(*broken["Flag"])
        records.fail(failures)
        records.flag(flags)
        if broken["Report"]:
            reported = _joined(records[ERRORS_FIELD].text, *broken["Report"])
            assert reported is not None
            records[ERRORS_FIELD] = Value(reported)
        if before is None:
            return {"default": records}
        reasons = _joined(failures, flags)
        if reasons is None:
            return {"default": records}
        before[ERRORS_FIELD] = Value(reasons.filter(was_live))
        return {"default": records, "failed": before.where(~before[ERRORS_FIELD].is_empty)}

    @staticmethod
    def _reject(records: Records, messages: Errors, ctx: StepContext) -> None:
        if messages is not None:
            records.fail(messages)
            first = records.frame.select(ctx.input.places() + ": " + messages).to_series().drop_nulls()[0]
            raise Stop(f"{first} {ctx.name} is set to Reject, so the run stopped.")

    def _repeats(self, rule: QualityRule, ctx: StepContext) -> pl.Series:
        """The rows whose value an earlier row has."""
        seen = []
        for records in ctx.input.batches():
            evaluator = Evaluator(records, self.evaluator(records, ctx).maps)
            counted = records.live & evaluator.test(rule.when).holds
            seen.append(
                records.frame.select(ROW, value=null_unless(records[rule.field or ""].trimmed, counted)).drop_nulls()
            )
        return pl.concat(seen).filter(~pl.col("value").is_first_distinct())[ROW]


def _joined(*messages: Errors) -> Errors:
    present = [each for each in messages if each is not None]
    if len(present) < 2:
        return first_of(*present)
    joined = pl.select(pl.concat_str(present, separator=" ", ignore_nulls=True)).to_series()
    return null_unless(joined, joined != "")
