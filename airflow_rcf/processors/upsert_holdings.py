"""Sets or adjusts holdings."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import time
from itertools import chain
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import LONGEST_LABEL, as_currency, as_text
from airflow_rcf.expressions.arithmetic import sum_overflows
from airflow_rcf.expressions.dates import Cut, DateFormat
from airflow_rcf.expressions.errors import first_of, null_if_error
from airflow_rcf.expressions.numbers import TOO_LARGE
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.step import Step
from airflow_rcf.plans.frames import stacked
from airflow_rcf.plans.holdings import IS_STATEMENT, IS_UNTIMED, LOTS, PORTFOLIO, HoldingPlan, whole_portfolios
from airflow_rcf.plans.lots import AMOUNTS, as_lots, summed, with_cash_summed
from airflow_rcf.plans.opening import planning
from airflow_rcf.plans.statements import own_zeroes
from airflow_rcf.processors.booking.portfolios import EXPECTED
from airflow_rcf.processors.booking.properties import KeyedValue
from airflow_rcf.processors.booking.sinks import PositionSink, fail_if_far, fail_if_null
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import IS_SET_ASIDE
from airflow_rcf.rules.holding_back import HOLDING_KEY, KEYS, HoldingBack
from airflow_rcf.rules.missing_portfolios import tell_of_missing_portfolios
from airflow_rcf.rules.policies import HoldingPolicy
from airflow_rcf.rules.review import review_holdings
from airflow_rcf.rules.undated_files import IS_UNDATED, check_undated_files
from airflow_rcf.settings.errors import quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName, FieldOrConstant, fields_of

_CLOSE = Cut(time(23, 59, 59))


class UpsertHoldings(HoldingPolicy, PositionSink):
    """Writes each record as a tax lot. A portfolio that is missing a record is held back, and the others load."""

    aliases: ClassVar = ("UpsertHolding",)
    property_domain = "Holding"
    subject = "positions"

    effective_at: FieldOrConstant | None = setting("By default, the run date.", None)
    undated_field: FieldName | None = setting("A record in which this is filled takes the run date instead.", None)
    effective_at_format: list[DateFormat] = setting("How the effective date is written.", [])
    units: FieldOrConstant = setting("The lot's quantity.", also=("quantity",))
    currency: FieldOrConstant | None = setting("The currency of its cost.", None, also=("costCurrency",))
    cost: FieldOrConstant | None = setting("Its total cost.", None, also=("costAmount",))
    portfolio_cost: FieldOrConstant | None = setting("Its cost in the portfolio's currency.", None)
    price: FieldOrConstant | None = setting("Its purchase price.", None)
    purchase_date: FieldOrConstant | None = setting("When it was bought.", None)
    settlement_date: FieldOrConstant | None = setting("When it settled.", None)
    sub_holding_keys: list[KeyedValue] = setting("Transaction properties that split a holding.", [])
    sort_key: FieldName | None = setting("A field to sort the lots by.", None)
    expect_all_portfolios: bool = setting("A linked portfolio that the file does not mention is an error.", False)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self.cost and not self.currency:
            validation.warn(self.place("cost"), 'LUSID refuses a cost that has no currency. Give "currencySource".')
        if self.stated_at and self.cut_label:
            validation.error(self.place("stated_at"), 'Give "statedAt" or "cutLabel", not both.')
        if self.zeroes == "Own" and self.mode != "Set":
            validation.warn(self.place("zeroes"), '"zeroes" has no effect: an Adjust zeroes nothing.')
        for one in self.sub_holding_keys:
            if not one.key.startswith("Transaction/"):
                validation.error(one.place("key"), 'A sub-holding key begins "Transaction/".')

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.fields_read(), sorts_by=self.sort_key)

    def tell_upstream(self) -> Downstream:
        return super().tell_upstream() | Downstream(
            amounts=(fields_of(self.units), fields_of(self.cost), fields_of(self.portfolio_cost)),
            must_agree=fields_of(self.currency, self.effective_at, *(one.given for one in self.sub_holding_keys)),
            required=fields_of(self.units),
            needs_left_out=self.mode == "Set" or self.on_resend == "Cancel",
        )

    def lint(self, step: Step, earlier: Sequence[Step], validation: Validation) -> None:
        if step.upstream.has_only_leftovers and self.mode == "Set":
            why = "gets only unresolved or failed records, and Set would zero all the others. Merge the flows first."
            validation.error(step.place, f"{step.name} {why}")
        if others := [other for other in earlier if isinstance(other.processor, UpsertHoldings)]:
            why = "A run writes a portfolio's holdings for one instant once, so Merge flows that share a portfolio."
            validation.warn(step.place, f"{others[0].name} and {step.name} both write holdings. {why}")

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        values = self.portfolio_values(records, ctx)
        keys = {one.key: as_text(records[one.given], LONGEST_LABEL) for one in self.sub_holding_keys}
        numbers = {"cost": self.cost, "portfolio_cost": self.portfolio_cost, "price": self.price}
        dates = {"purchase_date": self.purchase_date, "settlement_date": self.settlement_date}
        parts = [records.constant("|").data, *(key.data.fill_null("") for key in keys.values())]
        joined = pl.select(pl.concat_str(parts, separator="\x1f")).to_series()
        return {
            **values,
            "luid": self.luids(records, ctx),
            **self._dated(records, ctx),
            "units": fail_if_null(records[self.units].number),
            **({"currency": as_currency(records[self.currency])} if self.currency else {}),
            **{name: records[given].number for name, given in numbers.items() if given},
            **{name: self.instants(given, records, ctx) for name, given in dates.items() if given},
            **keys,
            **self.property_values(records, ctx),
            PORTFOLIO: Value(values["scope"].data + "/" + values["code"].data),
            KEYS: Value(null_if_error(joined, first_of(*(key.errors for key in keys.values())))),
        }

    def _dated(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        cut = _CLOSE if self.stated_at == "Close" else None
        instants = self.instants(self.effective_at, records, ctx, self.effective_at_format, cut)
        is_undated = records.flags(self.effective_at is None)
        if self.undated_field:
            is_undated |= ~records[self.undated_field].is_empty
            chosen = choose([(is_undated, self.instants(None, records, ctx, cut=cut))], instants)
            instants = replace(chosen, name=instants.name)
        return {"effective_at": fail_if_far(instants, ctx), IS_UNDATED: Value(is_undated)}

    def review(self, staged: Staged, ctx: StepContext) -> None:
        super().review(staged, ctx)
        self._expect_portfolios(staged, ctx)
        if self.aggregate_duplicates_by_instrument:
            self._fail_unsummable(staged)
        self._holding_back(staged, ctx).review()

    def _holding_back(self, staged: Staged, ctx: StepContext) -> HoldingBack:
        return ctx.once(HoldingBack, lambda: HoldingBack(staged, self.mode, ctx))

    def _expect_portfolios(self, staged: Staged, ctx: StepContext) -> None:
        is_strict = self.expect_all_portfolios or ctx.upstream.expects_all_portfolios
        table = ctx.input.table(EXPECTED, feeders_only=True)
        if table is None:
            return
        expected = table.filter(pl.col("is_linked") | is_strict).select(pl.format("{}/{}", "scope", "code")).collect()
        spools = (spool for spool in (staged.rows, staged.left_out) if len(spool))
        mentioned = {name for spool in spools for name in spool.pick(~IS_SET_ASIDE, PORTFOLIO)[PORTFOLIO].unique()}
        if unmentioned := sorted(set(expected.to_series()) - mentioned):
            tell = ctx.error if is_strict else ctx.note
            tell(f"No record mentions {quoted(unmentioned)}, whose holdings are as they were.")

    @staticmethod
    def _fail_unsummable(staged: Staged) -> None:
        for lots in whole_portfolios(staged.rows):
            is_huge = pl.any_horizontal(
                sum_overflows(pl.col(name)).over(HOLDING_KEY) for name in AMOUNTS if name in lots
            )
            staged.remove("failed", lots.filter(is_huge), f"The sum of this holding's rows {TOO_LARGE}.")

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        with planning(ctx, "holdings", self.instrument_scope) as past:
            check_undated_files(past, staged, ctx)
            plan = HoldingPlan(ctx, past, staged, self.properties)
            if self.mode == "Set":
                tell_of_missing_portfolios(past, plan.mentions(), ctx)
            emptied = self._holding_back(staged, ctx).emptied()
            batches = whole_portfolios(staged.rows)
            for rows in chain([stacked(next(batches, None), emptied)] if emptied is not None else [], batches):
                plan.add(self._lots(rows, plan))
            if len(plan.tables[LOTS]):
                review_holdings(plan, self)
                plan.apply()

    def _lots(self, rows: pl.DataFrame, plan: HoldingPlan) -> pl.DataFrame:
        is_own, at = self.mode == "Set" and self.zeroes == "Own", pl.col("effective_at")
        lots = as_lots(rows.drop(PORTFOLIO, KEYS)).with_columns(mode=pl.lit("Adjust" if is_own else self.mode))
        lots = with_cash_summed(summed(lots) if self.aggregate_duplicates_by_instrument else lots)
        if is_own:
            lots = stacked(lots, own_zeroes(plan.past, lots))
        is_untimed = (at == at.dt.truncate("1d")) & (not (self.stated_at or self.cut_label))
        return lots.with_columns(is_untimed.alias(IS_UNTIMED), pl.lit(self.mode == "Set").alias(IS_STATEMENT))
