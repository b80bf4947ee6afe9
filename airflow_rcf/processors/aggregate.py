"""Adds up the records that share a key."""

import polars as pl

from airflow_rcf.expressions.arithmetic import sum_overflows
from airflow_rcf.expressions.errors import complain, errors_where, null_unless
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.numbers import TOO_LARGE
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.outcomes import AGGREGATE, MEMBER_COLUMNS
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.processors.shared.groups import Groups, verdicts_for
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE, ID, LEG
from airflow_rcf.records.ids import RECORD_IDS
from airflow_rcf.runs.receipt import MEMBERS
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import FieldName, fold


class Aggregate(RowProcessor):
    """Makes one record of each group, with sums, and its first row's other fields. A group that is not whole waits.

    A record whose key is empty stays alone. On the way to a book sink, a group's rows must agree in portfolio,
    instrument, type, currency and sub-holding keys, a cancel cannot join a trade, and rows from different files are
    added up only if `onMultipleFiles` is `All`. A quantity, cost or consideration must be summed, a key or among
    `sameFields`, since one row's is not the group's. Where nothing is summed, it need only be the same in all.
    """

    drops_records = True

    key_fields: list[FieldName] = setting("What makes a group.", min_length=1)
    sum_fields: list[FieldName] = setting("What to add up.", [])
    same_fields: list[FieldName] = setting("Other fields in which a group's rows must agree, or fail.", [])

    @property
    def batching(self) -> Batching:
        return Batching.LOOK_AHEAD

    def apply(self, records: Records, ctx: StepContext) -> Records:
        own = verdicts_for(records, ctx.once(Groups, lambda: self._verdicts(ctx)))
        is_summed = own["id"].is_not_null() & records.live
        ctx.save(MEMBERS, records.frame.select(*MEMBER_COLUMNS, own["id"].alias(AGGREGATE)).filter(is_summed))
        for at, name in enumerate(self.sum_fields):
            records[name] = choose([(is_summed, Value(own[f"sum {at}"]))], records[name])
        records.mark(LEG, is_summed, 0)
        records.frame = records.frame.with_columns(own["id"].zip_with(is_summed, records.frame[ID]).alias(ID))
        return records.where(~own["came back"] & (~is_summed | own["is first"]))

    def _verdicts(self, ctx: StepContext) -> pl.DataFrame:
        downstream = ctx.downstream
        unsummed = self._unsummed(downstream)
        same = self._must_agree(downstream, unsummed)
        tested = [name for test in downstream.cancels for name in test.fields_read()]
        groups = Groups(ctx, self.key_fields, [*self.sum_fields, *same, *tested, *unsummed])
        numbers = {f"sum {at}": groups.fields[name].number for at, name in enumerate(self.sum_fields)}
        firsts = groups.firsts(_resend_rank(ctx)) if downstream.keeps_files_apart else groups.firsts()
        rows = pl.DataFrame({"group": firsts} | {name: one.data for name, one in numbers.items()})

        is_shared = rows["group"].is_duplicated()
        for name, number in zip(self.sum_fields, numbers.values(), strict=True):
            if fold(name) in map(fold, downstream.required):
                number = number.required()
            groups.fail(errors_where(number.errors, is_shared))
        truths = (Evaluator(groups.fields).test(test) for test in downstream.cancels)
        cancels = [Value(truth.holds.cast(pl.String), truth.errors, name="whether they cancel") for truth in truths]
        self._fail_unsound(groups, rows, [*cancels, *(groups.fields[name] for name in same)])
        if self.sum_fields:
            self._fail_unsummed(groups, firsts, unsummed)

        rows = rows.with_columns(group=null_unless(rows["group"], groups.members))
        group = pl.col("group")
        sums = {name: pl.when(pl.col(name).count().over(group) > 0).then(pl.sum(name).over(group)) for name in numbers}
        new_id = pl.when(group.is_duplicated()).then(RECORD_IDS.make(ctx.number, group.cast(pl.UInt64)))
        made = rows.select(group.is_first_distinct().alias("is first"), id=new_id, **sums)
        return groups.verdicts(**made.to_dict(), **{"came back": groups.came_back})

    def _unsummed(self, downstream: Downstream) -> list[str]:
        """The fields behind each amount that no sum goes into, but for those that a group is known to share."""
        summed, shared = set(map(fold, self.sum_fields)), set(map(fold, [*self.key_fields, *self.same_fields]))
        unsummed = (sources for sources in downstream.amounts if summed.isdisjoint(map(fold, sources)))
        return [name for sources in unsummed for name in sources if fold(name) not in shared]

    def _must_agree(self, downstream: Downstream, unsummed: list[str]) -> list[str]:
        """The fields in which a group's rows must be the same."""
        summed = set(map(fold, self.sum_fields))
        factors = [name for sources in downstream.amounts for name in sources if name not in unsummed]
        same = [*self.same_fields, *(name for name in (*downstream.must_agree, *factors) if fold(name) not in summed)]
        if not summed:
            same += unsummed
        return list(dict.fromkeys(same))

    @staticmethod
    def _fail_unsummed(groups: Groups, firsts: pl.Series, names: list[str]) -> None:
        """Equal amounts fail too: two fills of one size look just like a total that is repeated."""
        for name in names:
            is_nothing = groups.fields[name].is_empty | groups.fields[name].number.data.eq_missing(0)
            rows = pl.DataFrame({"group": null_unless(firsts, groups.members), "is nothing": is_nothing})
            is_short = pl.col("group").is_duplicated() & ~pl.col("is nothing").all().over("group")
            why = "is not added up, and its group has several rows. Sum it or, if each has the total, make it a key."
            groups.fail(complain(rows.select(is_short).to_series() & groups.members, f"{name} {why}"))

    def _fail_unsound(self, groups: Groups, rows: pl.DataFrame, same: list[Value]) -> None:
        for value in same:
            groups.fail(errors_where(value.errors, rows["group"].is_duplicated()))
        group = null_unless(rows["group"], groups.members).alias("group")
        for value in same:
            texts = pl.DataFrame([group, value.trimmed.str.to_uppercase().alias("text")])
            differs = texts.select(pl.col("text").n_unique().over("group") > 1).to_series() & group.is_not_null()
            groups.fail(complain(differs, f'The rows of its group differ in {value.name}, here "', value.text, '".'))
        for at, name in enumerate(self.sum_fields):
            is_huge = rows.with_columns(group).select(sum_overflows(pl.col(f"sum {at}")).over("group")).to_series()
            groups.fail(complain(is_huge & group.is_not_null(), f"The sum of {name} in its group {TOO_LARGE}."))


def _resend_rank(ctx: StepContext) -> pl.Expr:
    """Tells a resent file from its original, unless they are meant to be added up."""
    added = [number for number, file in ctx.input.files.items() if file.policy == "All"]
    return pl.when(~pl.col(FILE).is_in(added)).then(ctx.input.file_rank())
