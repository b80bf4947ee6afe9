"""Leaves records out on purpose."""

from airflow_rcf.expressions.errors import complain
from airflow_rcf.expressions.syntax import Condition, Node
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation


class SkipRule(Settings):
    """Records to leave out."""

    label = "A filter rule"

    when: Condition = setting("A record that meets this is skipped.", also=("condition",))
    among: Condition | None = setting("The records that the rule is tried on. By default, all.", None)
    message: str | None = setting("Put in the report for each record skipped.", None)


class Filter(Evaluating, RowProcessor):
    """Skips records. They reach no sink, but a Set that would zero the holding of one is held back."""

    keep_when: Condition | None = setting("A record that does not meet this is skipped.", None)
    rules: list[SkipRule] = setting("Tried in order, after `keepWhen`.", [])

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self.keep_when is None:
            self.require(validation, 'or "keepWhen"', "rules")

    def apply(self, records: Records, ctx: StepContext) -> Records:
        evaluator = self.evaluator(records, ctx)
        unkept = [SkipRule.model_construct(when=Node("not", "", (self.keep_when,)))] if self.keep_when else []
        for rule in (*unkept, *self.rules):
            tried = evaluator.test(rule.among)
            truth = tried.and_also(evaluator.within(tried.holds).test(rule.when))
            records.fail(truth.errors)
            records.filter_out(truth.holds, complain(truth.holds, rule.message) if rule.message else None)
        return records
