"""Creates instruments, and adds to those that exist."""

from dataclasses import replace
from typing import ClassVar, Self

import polars as pl

from airflow_rcf.books.limits import (
    CURRENCY,
    CURRENCY_PREFIX,
    LONGEST_NAME,
    LUID,
    UNIQUE_IDENTIFIER_TYPES,
    Code,
    IdentifierType,
    as_currency,
    as_id,
    as_text,
)
from airflow_rcf.books.model import IDENTIFIER, MESSAGE
from airflow_rcf.books.rows import look_up
from airflow_rcf.expressions.syntax import Condition
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.plans.columns import IS_CANCEL
from airflow_rcf.plans.frames import stacked, without
from airflow_rcf.plans.instruments import IDENTITY, InstrumentPlan
from airflow_rcf.plans.opening import planning
from airflow_rcf.processors.booking.identity import identify
from airflow_rcf.processors.booking.sinks import BookSink
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ID, LEG
from airflow_rcf.rules.review import review_instruments
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, FieldOrConstant

_LINKS = "links"
_IS_CASH = pl.col("luid").str.starts_with(CURRENCY_PREFIX).fill_null(False)


class IdentifierMapping(Settings):
    """An identifier to give the instrument."""

    label = "An identifier mapping"

    type: IdentifierType = setting("Its type, such as `Isin`.", also=("lusidIdentifierType", "identifierType"))
    source: FieldName = setting("The field that holds it.", also=("sourceField", "identifierMappingSourceField"))


class InstrumentType(Settings):
    """The instrument type for records that meet a condition."""

    label = "An instrument type"

    condition: Condition | None = setting("Empty means always.", None, also=("when",))
    type: str = setting("Such as `Equity`.", also=("instrumentType",))


class UpsertInstrument(Evaluating, BookSink):
    """Makes one instrument from the first of its rows. With no unique identifier, a `ClientInternal` is derived."""

    aliases: ClassVar = ("UpsertInstruments",)
    property_domain = "Instrument"
    subject = "instruments"

    identifier_mappings: list[IdentifierMapping] = setting(
        "The first that is filled names the instrument.", min_length=1
    )
    name: FieldOrConstant | None = setting("Its name. A new instrument needs one.", None)
    domestic_currency: FieldOrConstant | None = setting("Its currency.", None, also=("currency",))
    foreign_currency: FieldOrConstant | None = setting("The other currency of an FX instrument.", None)
    default_instrument_type: FieldOrConstant | None = setting("Its type, where no condition holds.", None)
    instrument_types: list[InstrumentType] = setting("The first that holds gives the type.", [])
    simple_instrument_type: FieldOrConstant | None = setting("What kind of `SimpleInstrument` it is.", None)
    scope: Code | None = setting("Where it is created. By default, the resolver's first scope.", None)
    search_scope: list[Code] = setting("Where it may already be. By default, `scope` and the resolver's scopes.", [])
    resolved_luid_field: str | None = setting(
        f"The field for the LUID of records that are passed on. By default, `{LUID}` and the resolver's.", None
    )

    def check(self, validation: Validation) -> None:
        super().check(validation)
        check_distinct(validation, self.identifier_mappings, "type", "identifier type")

    def bind(self, upstream: Upstream, validation: Validation) -> Self:
        others = self.search_scope or upstream.instrument_scopes
        scope = self.scope or (others[0] if others else "default")
        return self.model_copy(update={"scope": scope, "search_scope": list(dict.fromkeys([scope, *others]))})

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.fields_read(), writes=[self.resolved_luid_field or LUID])

    def tell_downstream(self, upstream: Upstream, port: Port) -> Upstream:
        field = self.resolved_luid_field or upstream.luid_field or LUID
        return replace(upstream, luid_field=field, instrument_scopes=tuple(self.search_scope))

    @property
    def _identifiers(self) -> list[str]:
        return [IDENTIFIER + one.type for one in self.identifier_mappings]

    def _identifier_values(self, records: Records) -> dict[str, Value]:
        def read(one: IdentifierMapping) -> Value:
            # Only a unique identifier must be an id: a ticker may have a space in it.
            return (as_id if one.type in UNIQUE_IDENTIFIER_TYPES else as_text)(records[one.source])

        return {IDENTIFIER + one.type: read(one) for one in self.identifier_mappings}

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        nothing = records.constant(None)
        return {
            **self._identifier_values(records),
            "name": as_text(records[self.name], LONGEST_NAME) if self.name else nothing,
            "type": self._type(records, ctx),
            "currency": as_currency(records[self.domestic_currency]) if self.domestic_currency else nothing,
            "foreign_currency": as_currency(records[self.foreign_currency]) if self.foreign_currency else nothing,
            "simple_type": as_text(records[self.simple_instrument_type]) if self.simple_instrument_type else nothing,
            **self.property_values(records, ctx),
        }

    def _type(self, records: Records, ctx: StepContext) -> Value:
        type = as_text(records[self.default_instrument_type or FieldOrConstant("", is_field=False)])
        for one in reversed(self.instrument_types):
            truth = self.evaluator(records, ctx).test(one.condition)
            type = choose([(truth.holds, records.constant(one.type))], type).failing(truth.errors)
        return type

    def _identified(self, staged: Staged, ctx: StepContext) -> pl.DataFrame:
        distinct = staged.rows.pick(None, *self._identifiers).unique(maintain_order=True)
        return identify(distinct, self.search_scope, ctx)

    def review(self, staged: Staged, ctx: StepContext) -> None:
        if not len(staged.rows):
            return
        links, is_new = self._identified(staged, ctx), pl.col("luid").is_null()
        needs = {"name": self.name.text if self.name else "nameSource"}
        needs |= {"currency": self.domestic_currency.text} if self.domestic_currency else {}
        lacks = [
            pl.when(is_new & pl.col(column).is_null()).then(
                pl.lit(f"{name} is empty, and a new instrument needs a {column}.")
            )
            for column, name in needs.items()
        ]
        for rows in staged.rows:
            rows = rows.join(links, on=self._identifiers, nulls_equal=True).with_columns(pl.coalesce(MESSAGE, *lacks))
            staged.remove("failed", rows.drop_nulls(MESSAGE), pl.col(MESSAGE))

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        if not len(staged.rows):
            return
        with planning(ctx, "instruments", self.search_scope) as past:
            # Asked again under the lock: another run may have created some of these meanwhile.
            links = self._identified(staged, ctx)
            rows = staged.rows.pick(None, *self._identifiers, *HIDDEN_COLUMNS)
            rows = rows.join(links, on=self._identifiers, nulls_equal=True, maintain_order="left")
            ctx.ledger.add("failed", rows.drop_nulls(MESSAGE), pl.col(MESSAGE))
            ctx.ledger.add("loaded", rows.filter(_IS_CASH))
            links = links.filter(pl.col(MESSAGE).is_null()).drop(MESSAGE)
            firsts = self._firsts(staged, links.filter(~_IS_CASH))
            if firsts.height:
                plan = InstrumentPlan(ctx, past, Staged.of(firsts, ctx), self.properties)
                plan.followers = without(rows, firsts, [ID, LEG]).select(IDENTITY, *HIDDEN_COLUMNS)
                review_instruments(plan)
                plan.apply()
                made = stacked(*plan.created).unique(IDENTITY)
                links = links.with_columns(pl.col("luid").fill_null(look_up(pl.col(IDENTITY), made)))
        ctx.once(_LINKS, lambda: links.select(*self._identifiers, "luid"))

    def _firsts(self, staged: Staged, links: pl.DataFrame) -> pl.DataFrame:
        """A row for each instrument, as the book takes it."""
        firsts = pl.concat(rows.unique(self._identifiers, keep="first", maintain_order=True) for rows in staged.rows)
        firsts = firsts.join(links, on=self._identifiers, nulls_equal=True, maintain_order="left")
        # It takes each identifier from the first row that has one, so that every row finds it again.
        firsts = firsts.with_columns(pl.col(self._identifiers).drop_nulls().first().over(IDENTITY))
        firsts = firsts.unique(IDENTITY, keep="first", maintain_order=True)
        return _as_the_book_takes(firsts).with_columns(pl.lit(False).alias(IS_CANCEL))

    def stamp(self, records: Records, ctx: StepContext) -> None:
        values = self._identifier_values(records)
        sought = pl.DataFrame({name: value.data for name, value in values.items()})
        links = ctx.once(_LINKS, lambda: sought.clear().with_columns(luid=pl.lit(None, pl.String)))
        luids = Value(
            sought.join(links, on=self._identifiers, how="left", nulls_equal=True, maintain_order="left")["luid"]
        )
        names = [self.resolved_luid_field] if self.resolved_luid_field else [LUID, ctx.upstream.luid_field or LUID]
        # A rejected record whose instrument was not made here keeps what the resolver found.
        for name in dict.fromkeys(names):
            records[name] = choose([(~luids.is_empty, luids)], records[name])


def _as_the_book_takes(rows: pl.DataFrame) -> pl.DataFrame:
    internal = IDENTIFIER + "ClientInternal"
    rows = rows.with_columns(pl.coalesce(pl.selectors.by_name(internal, "derived", require_all=False)).alias(internal))
    return rows.drop("derived", IDENTIFIER + LUID, IDENTIFIER + CURRENCY, strict=False)
