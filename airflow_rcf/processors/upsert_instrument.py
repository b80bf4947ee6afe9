"""Creates instruments, and adds to those that exist."""

from dataclasses import replace
from typing import ClassVar, Self

import polars as pl

from airflow_rcf.books.limits import (
    CURRENCY,
    LONGEST_NAME,
    LUID,
    UNIQUE_IDENTIFIER_TYPES,
    Code,
    IdentifierType,
    as_currency,
    as_id,
    as_text,
)
from airflow_rcf.books.model import IDENTIFIER, MESSAGE, Answer
from airflow_rcf.expressions.syntax import Condition
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.processors.booking.identity import IDENTITY, identify
from airflow_rcf.processors.booking.sinks import BookSink
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.processors.shared.distinct import check_distinct
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import HIDDEN_COLUMNS, ROW
from airflow_rcf.settings.errors import plural
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, FieldOrConstant

_LINKS = "links"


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
    replayed_by = None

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
        return identify(distinct, self.search_scope, ctx.book)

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
        # Asked again, now that no other run is writing: one may have created some of these meanwhile.
        links = self._identified(staged, ctx)
        firsts = pl.concat(rows.unique(self._identifiers, keep="first", maintain_order=True) for rows in staged.rows)
        firsts = firsts.join(links, on=self._identifiers, nulls_equal=True, maintain_order="left")
        # It takes each identifier from the first row that has one, so that every row finds it again.
        firsts = firsts.with_columns(pl.col(self._identifiers).drop_nulls().first().over(IDENTITY))
        firsts = firsts.unique(IDENTITY, keep="first", maintain_order=True)
        refused, firsts = firsts.drop_nulls(MESSAGE), firsts.filter(pl.col(MESSAGE).is_null()).drop(MESSAGE)
        is_cash = pl.col("luid").str.starts_with("CCY_").fill_null(False)
        answers = [Answer("refused", refused), Answer("accepted", firsts.filter(is_cash))]
        securities = _as_the_book_takes(firsts.filter(~is_cash))
        if securities.height:
            answers += ctx.book.upsert_instruments(self.scope or "default", securities, self.properties)
            new = securities.filter(pl.col("luid").is_null())
            made = sum(
                one.rows.join(new, on=IDENTITY, how="semi").height for one in answers if one.verdict == "accepted"
            )
            ctx.wrote(f"Created {plural(made, 'instrument')}.")
        self._record_for_all_rows(staged, links.drop("luid", MESSAGE), answers, ctx)

    def _record_for_all_rows(
        self, staged: Staged, links: pl.DataFrame, answers: list[Answer], ctx: SinkContext
    ) -> None:
        """What became of an instrument became of all its rows."""
        columns = pl.selectors.by_name(IDENTITY, "luid", MESSAGE, require_all=False)
        verdicts = [(one.verdict, links.join(one.rows.select(columns), on=IDENTITY)) for one in answers]
        for rows in staged.rows:
            rows = rows.select(ROW, *HIDDEN_COLUMNS, *self._identifiers)
            self.record_answers(
                (
                    Answer(verdict, rows.join(each, on=self._identifiers, nulls_equal=True))
                    for verdict, each in verdicts
                ),
                ctx,
            )
        accepted = pl.concat(
            each.select(*self._identifiers, "luid") for verdict, each in verdicts if verdict == "accepted"
        )
        ctx.once(_LINKS, lambda: accepted)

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
