"""Writes and cancels transactions."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import as_currency, as_id, as_text
from airflow_rcf.books.model import BUNDLE, TRANSACTION_KEY, Answer
from airflow_rcf.expressions.errors import errors_where, null_unless
from airflow_rcf.expressions.maps import Lookup
from airflow_rcf.expressions.syntax import Condition
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.staging import Staged
from airflow_rcf.processors.booking.sinks import PositionSink, fail_if_null
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ID, LEG
from airflow_rcf.rules.duplicate_ids import IS_CANCEL, KEY_HASH, fail_duplicates_of_rejected, resolve_duplicates
from airflow_rcf.rules.superseded import WrittenTransactions, skip_superseded
from airflow_rcf.settings.errors import plural
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant, fields_of

_PRICE_TYPES = ("Price", "Yield", "Spread", "CashFlowPerUnit", "CleanPrice", "DirtyPrice")


class UpsertTransaction(Evaluating, PositionSink):
    """Creates, amends or cancels a transaction for each record."""

    aliases: ClassVar = ("UpsertTransactions",)
    property_domain = "Transaction"
    subject = "positions"
    replayed_by = KEY_HASH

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
        return {**key, IS_CANCEL: is_cancel, **content, KEY_HASH: Value(hashes), BUNDLE: legs}

    def _content(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        trade_date = fail_if_null(self.instants(self.transaction_date, records, ctx))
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
        if len(staged.rows):
            skip_superseded(staged, ctx)
        if not len(staged.rows):
            return
        cancels = staged.rows.pick(pl.col(IS_CANCEL)) if self.cancel_when else staged.rows.empty_frame
        staged.rows.drop(cancels)
        with closing(WrittenTransactions(ctx)) as written:
            if cancels.height:
                count = self.record_answers(written.recording(ctx.book.cancel_transactions(cancels)), ctx)
                ctx.wrote(f"Cancelled {plural(count, 'transaction')}.")
            resumed = self.record_answers(written.recording(self._resume(staged, cancels, ctx)), ctx)
            answers = ctx.book.upsert_transactions(staged.rows, self.properties)
            count = self.record_answers(written.recording(answers), ctx)
        if count + resumed:
            ctx.wrote(f"Wrote {plural(count + resumed, 'transaction')}.")

    @staticmethod
    def _resume(staged: Staged, cancels: pl.DataFrame, ctx: SinkContext) -> Iterator[Answer]:
        """What the book accepted from an interrupted attempt is not sent again, unless it has just been cancelled."""
        ledger = ctx.interrupted.ledger if ctx.interrupted else None
        if ledger is None:
            return
        loaded = ledger.filter(pl.col("kind") == "loaded").select(ID, LEG).collect()
        for rows in staged.rows:
            done = rows.join(loaded, on=[ID, LEG], how="semi").join(cancels, on=TRANSACTION_KEY, how="anti")
            staged.rows.drop(done)
            yield Answer("accepted", done)
