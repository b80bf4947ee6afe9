"""Writes prices and rates."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

import polars as pl

from airflow_rcf.books.limits import LUID, as_code, as_currency, as_id, as_text
from airflow_rcf.books.model import QUOTE_KEY, Answer
from airflow_rcf.expressions.maps import Lookup
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.upstream import Upstream
from airflow_rcf.processors.booking.entities import EntitySink
from airflow_rcf.processors.booking.sinks import fail_if_null
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant, fold

_CHOICES = {
    "provider": "Client, DataScope, Lusid, Edi, TraderMade, FactSet, SIX, Bloomberg, Rimes, ICE, LSEG",
    "instrument_id_type": f"{LUID}, Figi, RIC, QuotePermId, Isin, CurrencyPair, ClientInternal, Sedol, Cusip",
    "quote_type": "Price, Spread, Rate, LogNormalVol, NormalVol, ParSpread, IsdaSpread, Upfront, Index, Ratio, Delta, "
    "PoolFactor, InflationAssumption, DirtyPrice, PrincipalWriteOff, InterestDeferred, InterestShortfall, "
    "ConstituentWeightFactor, ForwardPrice, DiscountFactor, PrincipalDistributed",
}


class UpsertQuote(EntitySink):
    """Writes a quote for each series and instant, from its first row in the newest file that has it."""

    aliases: ClassVar = ("UpsertQuotes",)
    noun = "quotes"
    newer_file_amends = True

    scope: FieldOrConstant = setting("The quotes' scope.", also=("quoteScope",))
    provider: FieldOrConstant = setting(f"One of {_CHOICES['provider']}.", FieldOrConstant("Client", is_field=False))
    price_source: FieldOrConstant | None = setting("The provider's source, such as a venue.", None)
    instrument_id_type: FieldOrConstant = setting(
        f"One of {_CHOICES['instrument_id_type']}.", FieldOrConstant(LUID, is_field=False)
    )
    instrument_id: FieldOrConstant | None = setting("By default, the LUID that the InstrumentResolver found.", None)
    quote_type: FieldOrConstant = setting(f"One of {_CHOICES['quote_type']}.", FieldOrConstant("Price", is_field=False))
    field: FieldOrConstant = setting("Such as `bid`, `mid` or `ask`.", FieldOrConstant("mid", is_field=False))
    effective_at: FieldOrConstant | None = setting("By default, the run date.", None)
    value: FieldOrConstant = setting("The price or rate.")
    currency: FieldOrConstant | None = setting("The price's currency.", None)
    unit: FieldOrConstant | None = setting("In place of `currency`: any other unit, such as `EUR/USD`.", None)
    scale_factor: FieldOrConstant | None = setting("What the value is to be divided by, such as 100 for a bond.", None)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        for name, choices in _CHOICES.items():
            given: FieldOrConstant = getattr(self, name)
            if not given.is_field and fold(given.text) not in fold(choices).split(", "):
                validation.error(self.place(name), f'LUSID takes no quote with "{given.text}". Use one of: {choices}.')
        if self.currency and self.unit:
            validation.error(self.place("unit"), 'Give "currency" or "unit", not both.')

    def bind(self, upstream: Upstream, validation: Validation) -> Self:
        if not self.instrument_id and upstream.luid_field and fold(self.instrument_id_type.text) == fold(LUID):
            return self.model_copy(update={"instrument_id": FieldOrConstant(upstream.luid_field, is_field=True)})
        if not self.instrument_id:
            validation.error(self.place(), 'UpsertQuote needs "instrumentIdSource".')
        return self

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        assert self.instrument_id
        values = {
            "scope": fail_if_null(as_code(records[self.scope])),
            "field": fail_if_null(as_text(records[self.field])),
            "effective_at": fail_if_null(self.instants(self.effective_at, records, ctx)),
            "value": fail_if_null(records[self.value].number),
        }
        for name, choices in _CHOICES.items():
            lookup = Lookup(f"LUSID's list ({choices})", {choice: choice for choice in choices.split(", ")})
            values[name] = lookup.apply(records[getattr(self, name)].required())
        # A RIC such as EUR= is no id of LUSID's own.
        id = records[self.instrument_id]
        is_ric = (values["instrument_id_type"].data == "RIC").fill_null(False)
        values["instrument_id"] = fail_if_null(choose([(is_ric, as_text(id))], as_id(id)))
        if self.price_source:
            values["price_source"] = as_text(records[self.price_source])
        if self.currency:
            values["currency"] = as_currency(records[self.currency])
        elif self.unit:
            values["currency"] = as_text(records[self.unit])
        if self.scale_factor:
            values["scale_factor"] = records[self.scale_factor].number
        return values

    def key(self, rows: pl.DataFrame, ctx: StepContext) -> Sequence[str]:
        return [name for name in QUOTE_KEY if name in rows]

    def send(self, rows: pl.DataFrame, ctx: SinkContext) -> Iterable[Answer]:
        return ctx.book.upsert_quotes(rows)
