"""Leaves records out on purpose."""

from dataclasses import replace

import polars as pl

from airflow_rcf.expressions.errors import Errors, complain, first_of, only
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.syntax import Condition, Node
from airflow_rcf.flows.records import Records
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.flows.work import Work
from airflow_rcf.processors.conditions import Evaluating
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Reading, Settings


class SkipRule(Settings):
    """Records to leave out."""

    label = "A filter rule"

    when: Condition = setting("A record that meets this is skipped.", also=("condition",))
    among: Condition | None = setting("The records that the rule is tried on. By default, all.", None)
    message: str | None = setting("Put in the report for each record skipped.", None)


class Filter(Evaluating, RowProcessor):
    """Skips records. They reach no sink, and hold no portfolio back.

    A record fails instead if it would be skipped only because an empty value is neither above nor below another.
    """

    keep_when: Condition | None = setting("A record that does not meet this is skipped.", None)
    rules: list[SkipRule] = setting("Tried in order, after `keepWhen`.", [])

    def check(self, reading: Reading) -> None:
        super().check(reading)
        if self.keep_when is None:
            self.require(reading, 'or "keepWhen"', "rules")

    def apply(self, records: Records, work: Work) -> Records:
        evaluator, doubts = self.evaluator(records, work), []
        unkept = [SkipRule.model_construct(when=Node("not", "", (self.keep_when,)))] if self.keep_when else []
        for rule in (*unkept, *self.rules):
            tried = evaluator.test(rule.among)
            truth = tried.and_also(evaluator.within(tried.holds).test(rule.when))
            records.fail(truth.errors)
            doubts.append(doubt := _doubts(rule.when, truth.holds, evaluator))
            skipped = truth.holds if doubt is None else truth.holds & doubt.is_null()
            records.filter_out(skipped, complain(skipped, rule.message) if rule.message else None)
        # Last, since a later rule may have a sound reason to skip the record.
        records.fail(first_of(*doubts))
        return records


def _doubts(condition: Node, holds: pl.Series, evaluator: Evaluator) -> Errors:
    """Where the condition holds only for want of a value, which value that is."""
    strict = replace(evaluator, is_strict=True, warn=lambda messages: None)
    errors = only(strict.test(condition).errors, holds) if holds.any() else None
    return None if errors is None else only(errors, ~_is_surely(True, condition, strict))


def _is_surely(result: bool, node: Node, strict: Evaluator) -> pl.Series:
    """Either side of `and` or `or` may settle it, whatever the other lacks."""
    if node.kind == "not":
        return _is_surely(not result, node.children[0], strict)
    if node.kind in ("and", "or"):
        left, right = (_is_surely(result, side, strict) for side in node.children)
        return left & right if (node.kind == "and") == result else left | right
    truth = strict.test(node)
    return truth.holds if result else truth.fails
