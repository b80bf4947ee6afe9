"""Chooses one among the records that share a key."""

from typing import ClassVar, Literal

import polars as pl

from airflow_rcf.expressions.dates import DateFormat, proves_day_first, read_dates
from airflow_rcf.expressions.errors import complain, errors_where
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.formats.contract import LINE
from airflow_rcf.processors.shared.groups import Groups, verdicts_for
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.names import FieldName


class Deduplication(RowProcessor):
    """Keeps one record for each key, in its place, and skips the rest. A record with an empty key repeats nothing."""

    aliases: ClassVar = ("Deduplicate",)

    key_fields: list[FieldName] = setting("What makes two records the same.", also=("keyField",), min_length=1)
    order_by: list[FieldName] = setting("Numbers, dates or text that rank them. By default, their order does.", [])
    keep: Literal["First", "Last"] = setting("Which to keep.", "First")
    date_formats: list[DateFormat] = setting("How dates in `orderBy` are written.", [])

    @property
    def batching(self) -> Batching:
        return Batching.LOOK_AHEAD

    def apply(self, records: Records, ctx: StepContext) -> Records:
        own = verdicts_for(records, ctx.once(Groups, lambda: self._verdicts(ctx)))
        kept = own.select(ctx.input.places()).to_series()
        is_repeat = own["is_repeat"] & records.live
        records.filter_out(is_repeat, complain(is_repeat, "It repeats ", kept, ", which is kept."))
        return records

    def _verdicts(self, ctx: StepContext) -> pl.DataFrame:
        """`FILE` and `LINE` are those of the record that is kept."""
        groups = Groups(ctx, self.key_fields, self.order_by)
        group = groups.firsts()
        ranks = [rank for name in self.order_by for rank in self._ranks(groups.fields[name])]
        for rank in ranks:
            if rank.errors is not None:
                groups.fail(errors_where(rank.errors, group.is_duplicated()))
        kept = self._kept(group, groups.members, ranks)
        is_repeat = kept != pl.int_range(len(kept), eager=True)
        return groups.verdicts(**groups.fields.frame[kept, [FILE, LINE]].to_dict(), is_repeat=is_repeat)

    def _kept(self, group: pl.Series, members: pl.Series, ranks: list[Value]) -> pl.Series:
        """For each row, the position of the best in its group. Narrowing by each rank is quicker than a sort."""
        columns = {f"rank {at}": rank.data for at, rank in enumerate(ranks)}
        best = pl.DataFrame({"group": group, **columns}).with_row_index().filter(members)
        for rank in map(pl.col, [*columns, "index"]):
            best = best.filter(rank.eq_missing((rank.max() if self.keep == "Last" else rank.min()).over("group")))
        return group.clone().scatter(best["group"], best["index"]).gather(group)

    def _ranks(self, value: Value) -> list[Value]:
        """Numbers or dates, if most values are. In other text, runs of digits count as numbers: v10 follows v9."""
        distinct = value.trimmed.drop_nulls().unique()
        may_be_numbers = not self.date_formats and not distinct.str.contains("^[0-9]{4}-[0-9]{2}-").all()
        if may_be_numbers and value.number.data.count() * 2 >= value.trimmed.count():
            return [value.number]
        order = pl.select(proves_day_first(pl.lit(distinct))).to_series()
        dates = read_dates(value, self.date_formats, day_first=lambda: order.new_from_index(0, len(value.data)))
        is_ambiguous = dates.errors is not None and dates.errors.str.contains("whether the day").any()
        padded = distinct.str.replace_all("[0-9]+", "0" * 20 + "$0").str.replace_all("0*([0-9]{20})", "$1")
        padded = value.trimmed.replace_strict(distinct, padded.rank("dense"), default=None)
        is_dated = self.date_formats or is_ambiguous or dates.data.count() * 2 >= value.trimmed.count()
        return [dates, Value(padded)] if is_dated else [Value(padded, value.errors)]
