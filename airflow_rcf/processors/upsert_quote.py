"""Writes prices and rates."""

from typing import ClassVar, Self

import polars as pl

from airflow_rcf.books.limits import LUID, as_code, as_currency, as_id, as_text
from airflow_rcf.books.model import MESSAGE, QUOTE_KEY
from airflow_rcf.expressions.maps import Lookup
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.upstream import Upstream
from airflow_rcf.plans.columns import IS_CANCEL
from airflow_rcf.plans.frames import among
from airflow_rcf.plans.opening import planning
from airflow_rcf.plans.quotes import QuotePlan
from airflow_rcf.processors.booking.sinks import BookSink, fail_if_far, fail_if_null
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ROW
from airflow_rcf.rules.policies import QuotePolicy
from airflow_rcf.rules.review import review_quotes
from airflow_rcf.rules.undated_files import IS_UNDATED, check_undated_files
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


class UpsertQuote(QuotePolicy, BookSink):
    """Writes a quote for each series and instant, from the newest file that has it."""

    aliases: ClassVar = ("UpsertQuotes",)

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
        if self.property_mappings:
            validation.warn(self.place("property_mappings"), '"propertyMappings" has no effect: quotes take none.')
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
            "effective_at": fail_if_far(self.instants(self.effective_at, records, ctx), ctx),
            IS_UNDATED: Value(records.flags(self.effective_at is None)),
            IS_CANCEL: Value(records.flags(False)),
            "price_source": as_text(records[self.price_source]) if self.price_source else records.constant(None),
            "value": fail_if_null(records[self.value].number),
        }
        for name, choices in _CHOICES.items():
            lookup = Lookup(f"LUSID's list ({choices})", {choice: choice for choice in choices.split(", ")})
            values[name] = lookup.apply(records[getattr(self, name)].required())
        # A RIC such as EUR= is no id of LUSID's own.
        id = records[self.instrument_id]
        is_ric = (values["instrument_id_type"].data == "RIC").fill_null(False)
        values["instrument_id"] = fail_if_null(choose([(is_ric, as_text(id))], as_id(id)))
        if self.currency:
            values["currency"] = as_currency(records[self.currency])
        elif self.unit:
            values["currency"] = as_text(records[self.unit])
        if self.scale_factor:
            values["scale_factor"] = records[self.scale_factor].number
        return values

    def review(self, staged: Staged, ctx: StepContext) -> None:
        rows = self._repeated(staged, ctx)
        values = pl.struct(pl.selectors.by_name("value", "currency", "scale_factor", require_all=False))
        in_file = [*QUOTE_KEY, "rank"]
        places = pl.col("place").head(3).str.join(", ").over(in_file)
        if rows.height:
            rows = rows.with_columns(
                pl.format("The file has different values for this quote: {}.", places).alias(MESSAGE)
            )
            staged.remove("failed", rows.filter(values.n_unique().over(in_file) > 1), pl.col(MESSAGE))

    @staticmethod
    def _repeated(staged: Staged, ctx: StepContext) -> pl.DataFrame:
        """The rows whose key comes more than once."""
        if not len(staged.rows):
            return pl.DataFrame()
        keys = staged.rows.pick(None, ROW, *QUOTE_KEY)
        rows = staged.rows.pick(among(keys.filter(pl.struct(QUOTE_KEY).is_duplicated()), ROW))
        return rows.with_columns(rank=ctx.input.file_rank(), place=ctx.input.places())

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        if not len(staged.rows):
            return
        with planning(ctx, "quotes", ctx.upstream.instrument_scopes) as past:
            check_undated_files(past, staged, ctx)
            if not len(staged.rows):
                return
            rows = self._repeated(staged, ctx).sort("rank", descending=True, maintain_order=True)
            others = rows.filter(~pl.struct(QUOTE_KEY).is_first_distinct())
            staged.rows.drop(others)
            plan = QuotePlan(ctx, past, staged)
            plan.followers = others
            review_quotes(plan, self)
            plan.apply()
