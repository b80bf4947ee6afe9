"""Sets or adjusts holdings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from typing import ClassVar

import polars as pl

from airflow_rcf.books.diff import holding_changes
from airflow_rcf.books.limits import LONGEST_LABEL, as_currency, as_text
from airflow_rcf.books.model import MESSAGE, Answer, Mode
from airflow_rcf.expressions.arithmetic import sum_overflows
from airflow_rcf.expressions.dates import DateFormat
from airflow_rcf.expressions.errors import first_of, null_if_error
from airflow_rcf.expressions.numbers import TOO_LARGE
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.staging import Spool, Staged
from airflow_rcf.flows.step import Step
from airflow_rcf.processors.booking.portfolios import EXPECTED
from airflow_rcf.processors.booking.properties import KeyedValue
from airflow_rcf.processors.booking.sinks import PositionSink, fail_if_null
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILE, FILTERED, IS_SET_ASIDE, ROW
from airflow_rcf.rules.holding_back import HOLDING_KEY, KEYS, PORTFOLIO, PORTFOLIO_INSTANT, WRITTEN, HoldingBack
from airflow_rcf.rules.undated_files import check_undated_files
from airflow_rcf.settings.errors import plural, quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName, FieldOrConstant, fields_of

_SUMMED = ("units", "cost", "portfolio_cost")
_IS_UNDATED = "rcf:is undated"
_ROWS_A_BATCH = 500_000


class UpsertHoldings(PositionSink):
    """Writes each record as a tax lot. A portfolio that is missing a record is held back, and the others load."""

    aliases: ClassVar = ("UpsertHolding",)
    property_domain = "Holding"
    subject = "positions"
    replayed_by = PORTFOLIO

    mode: Mode = setting("`Set` zeroes every holding that is not listed. `Adjust` sets only those that are.")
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
    aggregate_duplicates_by_instrument: bool = setting("Add a holding's rows up into one lot.", False)
    sort_key: FieldName | None = setting("A field to sort the lots by.", None)
    expect_all_portfolios: bool = setting("A linked portfolio that the file does not mention is an error.", False)
    max_zeroed_percent: Decimal | None = setting(
        "Hold back a portfolio if a Set would zero more than this share of its holdings, unless the run is forced.",
        None,
        ge=0,
        le=100,
    )

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self.cost and not self.currency:
            validation.warn(self.place("cost"), 'LUSID refuses a cost that has no currency. Give "currencySource".')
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
            needs_left_out=self.mode == "Set",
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
        instants = self.instants(self.effective_at, records, ctx, self.effective_at_format)
        is_undated = records.flags(self.effective_at is None)
        if self.undated_field:
            is_undated |= ~records[self.undated_field].is_empty
            chosen = choose([(is_undated, self.instants(None, records, ctx))], instants)
            instants = replace(chosen, name=instants.name)
        return {"effective_at": fail_if_null(instants), _IS_UNDATED: Value(is_undated)}

    def review(self, staged: Staged, ctx: StepContext) -> None:
        super().review(staged, ctx)
        self._expect_portfolios(staged, ctx)
        if self.aggregate_duplicates_by_instrument and len(staged.rows):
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
        for lots in _whole_portfolios(staged.rows):
            is_huge = pl.any_horizontal(
                sum_overflows(pl.col(name)).over(HOLDING_KEY) for name in _SUMMED if name in lots
            )
            staged.remove("failed", lots.filter(is_huge), f"The sum of this holding's rows {TOO_LARGE}.")

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        holding_back, keys = self._holding_back(staged, ctx), [one.key for one in self.sub_holding_keys]
        is_guarded = self.max_zeroed_percent is not None or holding_back.empty_source
        if is_guarded and self.mode == "Set" and not ctx.options.force:
            for lots in chain(_whole_portfolios(staged.rows), holding_back.emptied()):
                holding_back.hold_mass_zeroing(holding_changes(ctx.book, "Set", lots, keys), self.max_zeroed_percent)
        emptied = list(holding_back.emptied())
        files = [staged.rows.pick(None, FILE, _IS_UNDATED)] if len(staged.rows) else []
        undated = (rows.filter(_IS_UNDATED)[FILE].unique() for rows in (*files, *emptied))
        check_undated_files(chain.from_iterable(undated), ctx)
        portfolios: set[str] = set()
        for rows in chain(_whole_portfolios(staged.rows), emptied):
            lots = _summed(rows) if self.aggregate_duplicates_by_instrument else rows
            for answer in ctx.book.write_holdings(self.mode, [lots], keys, self.properties):
                self.record_answers([_for_each_row(answer, rows)], ctx)
                if answer.verdict in ("accepted", "pending") and answer.rows.height:
                    instants = answer.rows.select(PORTFOLIO_INSTANT).unique()
                    ctx.save(WRITTEN, instants)
                    if answer.verdict == "accepted":
                        portfolios.update(instants[PORTFOLIO])
                elif answer.verdict == "refused":
                    for portfolio, why in answer.rows.unique(PORTFOLIO).select(PORTFOLIO, MESSAGE).iter_rows():
                        ctx.error(f"The book refused the holdings of {portfolio}: {why}")
        if portfolios:
            ctx.wrote(
                f"{'Set' if self.mode == 'Set' else 'Adjusted'} the holdings of {plural(len(portfolios), 'portfolio')}."
            )


def _whole_portfolios(spool: Spool) -> Iterator[pl.DataFrame]:
    """Batches in which no portfolio is split."""
    if not len(spool):
        return
    sizes = spool.pick(None, PORTFOLIO).group_by(PORTFOLIO).len().sort(PORTFOLIO)
    for batch in sizes.with_columns(batch=pl.col("len").cum_sum() // _ROWS_A_BATCH).partition_by("batch"):
        yield spool.pick(pl.col(PORTFOLIO).is_in(batch[PORTFOLIO].implode()))


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    key = [*HOLDING_KEY, *(["currency"] if "currency" in rows else [])]
    sums = {name: pl.when(pl.col(name).count() > 0).then(pl.sum(name)) for name in _SUMMED if name in rows}
    return rows.group_by(key, maintain_order=True).agg(pl.exclude(*key, *sums).first(), **sums)


def _for_each_row(answer: Answer, rows: pl.DataFrame) -> Answer:
    """A portfolio gets one verdict, which stands for all the records that its lots were made from."""
    if answer.verdict == "warned":
        return answer
    verdicts = answer.rows.select(*PORTFOLIO_INSTANT, pl.selectors.by_name(MESSAGE, require_all=False)).unique(
        PORTFOLIO_INSTANT
    )
    return Answer(answer.verdict, rows.filter(~pl.col(FILTERED)).join(verdicts, on=PORTFOLIO_INSTANT).sort(ROW))
