"""Leaves records out on purpose."""

from dataclasses import replace

from airflow_rcf.expressions.errors import complain
from airflow_rcf.expressions.syntax import Condition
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
    message: str | None = setting("Put in the report for each record skipped.", None)


class Filter(Evaluating, RowProcessor):
    """Skips records. They reach no sink, and hold no portfolio back."""

    keep_when: Condition | None = setting(
        "A record that does not meet this is skipped. Ordering an empty value fails it, unless `exists` guards that.",
        None,
    )
    rules: list[SkipRule] = setting("Tried in order, after `keepWhen`.", [])

    def check(self, reading: Reading) -> None:
        super().check(reading)
        if self.keep_when is None:
            self.require(reading, 'or "keepWhen"', "rules")

    def apply(self, records: Records, work: Work) -> Records:
        evaluator = self.evaluator(records, work)
        tests = [(replace(evaluator, is_strict=True).test(self.keep_when).negated(), None)]
        for truth, message in [*tests, *((evaluator.test(rule.when), rule.message) for rule in self.rules)]:
            records.fail(truth.errors)
            records.filter_out(truth.holds, complain(truth.holds, message) if message else None)
        return records
