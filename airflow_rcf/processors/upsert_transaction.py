"""Writes and cancels transactions."""

from dataclasses import replace
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import as_currency, as_id, as_text
from airflow_rcf.books.model import BUNDLE, TRANSACTION_KEY
from airflow_rcf.expressions.errors import errors_where, null_unless
from airflow_rcf.expressions.maps import Lookup
from airflow_rcf.expressions.syntax import Condition
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import IS_CANCEL, REPLACES
from airflow_rcf.plans.frames import among, only, stacked
from airflow_rcf.plans.opening import planning
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.processors.booking.sinks import PositionSink, fail_if_far, fail_if_null
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ID, LEG, ROW
from airflow_rcf.rules.duplicate_ids import KEY_HASH, fail_duplicates_of_rejected, resolve_duplicates
from airflow_rcf.rules.policies import TransactionPolicy
from airflow_rcf.rules.review import review_transactions
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant, fields_of

_PRICE_TYPES = ("Price", "Yield", "Spread", "CashFlowPerUnit", "CleanPrice", "DirtyPrice")


class UpsertTransaction(Evaluating, TransactionPolicy, PositionSink):
    """Creates, amends or cancels a transaction for each record."""

    aliases: ClassVar = ("UpsertTransactions",)
    property_domain = "Transaction"
    subject = "positions"

    transaction_id: FieldOrConstant = setting("Its id, unique in the portfolio.")
    transaction_type: FieldOrConstant = setting("Its type, such as `Buy`.", also=("type",))
    transaction_date: FieldOrConstant = setting("Its trade date.", also=("tradeDate",))
    settlement_date: FieldOrConstant | None = setting("By default, the trade date.", None)
    units: FieldOrConstant = setting("Its quantity.", also=("quantity",))
    transaction_price: FieldOrConstant | None = setting("Its price.", None, also=("price",))
    transaction_price_type: FieldOrConstant | None = setting(
        f"One of {', '.join(_PRICE_TYPES)}.", None, also=("priceType",)
    )
    total_consideration_amount: FieldOrConstant | None = setting(
        "What settles.", None, also=("totalConsideration", "amount")
    )
    total_consideration_currency: FieldOrConstant | None = setting(
        "The settlement currency. By default, the transaction currency.", None, also=("settlementCurrency", "currency")
    )
    transaction_currency: FieldOrConstant | None = setting("The currency of the price.", None)
    exchange_rate: FieldOrConstant | None = setting("From the transaction currency to the settlement currency.", None)
    counterparty_id: FieldOrConstant | None = setting("The counterparty's id.", None, also=("counterparty",))
    source: FieldOrConstant | None = setting("The source in which its type is defined.", None)
    transaction_group_id: FieldOrConstant | None = setting(
        "An id that it shares with related transactions.", None, also=("groupId",)
    )
    cancel_when: Condition | None = setting("A record that meets this cancels its id.", None)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if not (self.total_consideration_currency or self.transaction_currency):
            validation.error(self.place(), 'UpsertTransaction needs "totalConsiderationCurrencySource".')

    def tell_upstream(self) -> Downstream:
        own = Downstream(
            amounts=(fields_of(self.units), fields_of(self.total_consideration_amount)),
            must_agree=fields_of(self.transaction_type, self.total_consideration_currency, self.transaction_currency),
            required=fields_of(self.units),
            cancels=(self.cancel_when,) if self.cancel_when else (),
            needs_left_out=self.on_resend == "Cancel",
        )
        # Only this step has its value maps, so a condition that names one cannot be tested further up.
        return super().tell_upstream() | own.before(FieldUse(reads=()))

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        key = self.portfolio_values(records, ctx) | {
            "transaction_id": fail_if_null(as_id(records[self.transaction_id]))
        }
        content = self._content(records, ctx) | self.property_values(records, ctx)
        is_cancel = Value(records.flags(False))
        if self.cancel_when:
            truth = self.evaluator(records, ctx).test(self.cancel_when)
            is_cancel = Value(truth.holds, truth.errors)
            records.excuse(truth.holds)
            content = {
                name: replace(value, errors=errors_where(value.errors, ~truth.holds)) for name, value in content.items()
            }
        hashes = pl.DataFrame({name: value.data for name, value in key.items()}).hash_rows()
        legs = Value(null_unless(records.frame[ID], records.frame[LEG] > 0))
        notes = {IS_CANCEL: is_cancel, REPLACES: Value(records.flags(False)), KEY_HASH: Value(hashes), BUNDLE: legs}
        return key | content | notes

    def _content(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        trade_date = fail_if_far(self.instants(self.transaction_date, records, ctx), ctx)
        currency = self.total_consideration_currency or self.transaction_currency
        assert currency
        values = {
            "type": fail_if_null(as_text(records[self.transaction_type])),
            "luid": self.luids(records, ctx),
            "transaction_date": trade_date,
            "settlement_date": trade_date,
            "units": fail_if_null(records[self.units].number),
            "currency": fail_if_null(as_currency(records[currency])),
        }
        if self.settlement_date not in (None, self.transaction_date):
            values["settlement_date"] = fail_if_null(self.instants(self.settlement_date, records, ctx))
        if self.transaction_currency:
            values["transaction_currency"] = as_currency(records[self.transaction_currency])
        if self.transaction_price_type:
            types = Lookup(f"the price types ({', '.join(_PRICE_TYPES)})", {type: type for type in _PRICE_TYPES})
            values["price_type"] = types.apply(records[self.transaction_price_type])
        numbers = {
            "price": self.transaction_price,
            "amount": self.total_consideration_amount,
            "exchange_rate": self.exchange_rate,
        }
        texts = {"counterparty_id": self.counterparty_id, "source": self.source, "group_id": self.transaction_group_id}
        values |= {name: records[given].number for name, given in numbers.items() if given}
        return values | {name: as_text(records[given]) for name, given in texts.items() if given}

    def review(self, staged: Staged, ctx: StepContext) -> None:
        super().review(staged, ctx)
        if len(staged.rows):
            content = [
                name
                for name in staged.rows.empty_frame.columns
                if not name.startswith("rcf:") and name not in TRANSACTION_KEY
            ]
            resolve_duplicates(staged, content, ctx)
            fail_duplicates_of_rejected(staged, ctx)
            staged.keep_legs_together(counts_diverted=True)

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        if not len(staged.rows):
            return
        with planning(ctx, "transactions", self.instrument_scope) as past:
            rebooked = self._take_rebooked_cancels(staged, ctx) if self.cancel_when else None
            plan = TransactionPlan(ctx, past, staged, self.properties)
            plan.followers = rebooked
            review_transactions(plan, self)
            plan.apply()

    @staticmethod
    def _take_rebooked_cancels(staged: Staged, ctx: SinkContext) -> pl.DataFrame | None:
        """A cancel and then a row with the same id are one change, which keeps nothing of the old transaction."""
        key = list(TRANSACTION_KEY)
        cancels = staged.rows.pick(pl.col(IS_CANCEL), ROW, *key, KEY_HASH, *HIDDEN_COLUMNS)
        rows = only(staged.rows.pick(among(cancels, KEY_HASH) & ~pl.col(IS_CANCEL)), cancels, key)
        if rows.is_empty():
            return None
        cancels = only(cancels, rows, key)
        replacing = only(rows, ctx.book.find_transactions(rows.select(*key, "transaction_date")), key)
        staged.rows.drop(stacked(cancels, replacing))
        staged.rows.add(replacing.with_columns(pl.lit(True).alias(REPLACES)))
        return cancels
