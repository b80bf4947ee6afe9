"""Sinks that write to the book."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from typing import ClassVar, Self

import polars as pl

from airflow_rcf.books.limits import (
    LONGEST_LABEL,
    LUID,
    MOST_PROPERTIES,
    UNKNOWN_INSTRUMENT,
    Code,
    IdentifierType,
    as_text,
)
from airflow_rcf.books.model import FROM, UNTIL, Property
from airflow_rcf.expressions.comparisons import is_true
from airflow_rcf.expressions.dates import Cut, DateFormat
from airflow_rcf.expressions.errors import complain, errors_where, first_of, null_unless
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.downstream import Downstream
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.upstream import Upstream
from airflow_rcf.processors.booking.instants import cut_of, read_instants, run_instant
from airflow_rcf.processors.booking.instruments import SEVERAL, InstrumentIndex
from airflow_rcf.processors.booking.portfolios import Directory, report_unknown_codes
from airflow_rcf.processors.booking.properties import PropertyMapping
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant, fields_of

_DAYS_AHEAD = 7


class BookSink(Sink):
    """A sink that writes to the book, with the dates and properties that all of those have."""

    property_domain: ClassVar[str | None] = None

    date_formats: list[DateFormat] = setting("How dates are written, tried in order.", [], also=("dateFormat",))
    cut_label: Code | None = setting("The cut label whose time a date alone stands for. By default, 00:00 UTC.", None)
    property_mappings: list[PropertyMapping] = setting("Properties to write.", [], max_length=MOST_PROPERTIES)

    def check(self, validation: Validation) -> None:
        super().check(validation)
        keys = [one.key for one in self.property_mappings]
        for at, one in enumerate(self.property_mappings):
            if self.property_domain and not one.key.startswith(f"{self.property_domain}/"):
                validation.error(
                    one.place("key"), f'{self.title()} writes properties whose keys begin "{self.property_domain}/".'
                )
            if one.key in keys[:at]:
                validation.error(one.place("key"), f"The property {one.key} is mapped twice.")

    def dry_write(self, staged: Staged, ctx: SinkContext) -> None:
        """A plan knows where a dry run stops."""
        self.write(staged, ctx)

    @property
    def properties(self) -> list[Property]:
        return [one.property for one in self.property_mappings]

    def instants(
        self,
        given: FieldOrConstant | None,
        records: Records,
        ctx: StepContext,
        formats: Sequence[str] = (),
        cut: Cut | None = None,
    ) -> Value:
        """A date field as instants. With no field, the run date."""
        cut = cut or cut_of(self.cut_label, ctx)
        if given is None:
            return run_instant(cut, records, ctx)
        return read_instants(given, [*formats, *self.date_formats], cut, records, ctx)

    def typed(
        self, given: FieldOrConstant, data_type: str, records: Records, ctx: StepContext, formats: Sequence[str] = ()
    ) -> Value:
        """A value as `string`, `number`, `date` or `boolean`, which is the text true or false."""
        value = records[given]
        if data_type == "boolean":
            truth = is_true(value)
            return Value(null_unless(truth.holds.cast(pl.String), ~value.is_empty), name=value.name).failing(
                truth.errors
            )
        if data_type == "date":
            return self.instants(given, records, ctx, formats)
        return value.number if data_type == "number" else as_text(value, LONGEST_LABEL)

    def property_values(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        values = {}
        for one in self.property_mappings:
            values[one.key] = value = self.typed(one.given, one.property.data_type, records, ctx, one.date_formats)
            if not one.property.is_perpetual:
                dates = {FROM: fail_if_null(self.instants(one.effective_from, records, ctx, one.date_formats))}
                if one.effective_until:
                    dates[UNTIL] = self.instants(one.effective_until, records, ctx, one.date_formats)
                for end, when in dates.items():
                    values[one.key + end] = replace(when, errors=errors_where(when.errors, value.data.is_not_null()))
        return values


def fail_if_null(value: Value) -> Value:
    """For a value that has already been read as text, a number or an instant."""
    return value.failing(complain(value.data.is_null(), f"{value.name} is empty.")) if value.data.has_nulls() else value


def fail_if_far(instants: Value, ctx: StepContext) -> Value:
    """For the date on which something takes effect, which is required. A far one is a slip of the keyboard."""
    day, last = instants.data.dt.date(), ctx.began.date() + timedelta(_DAYS_AHEAD)
    is_far = ((day < date(1900, 1, 1)) | (day > last)).fill_null(False)
    if is_far.any():
        why = ", which is before 1900 or more than a week after today."
        instants = instants.failing(complain(is_far, f"{instants.name} is ", day.cast(pl.String), why))
    return fail_if_null(instants)


class PortfolioSink(BookSink):
    """A sink whose records belong to portfolios, which it looks up itself unless a resolver has."""

    portfolio_scope: FieldOrConstant | None = setting("By default, what the PortfolioResolver found.", None)
    portfolio_code: FieldOrConstant | None = setting("By default, what the PortfolioResolver found.", None)

    def bind(self, upstream: Upstream, validation: Validation) -> Self:
        scope = self.portfolio_scope or _field(upstream.portfolio_scope_field)
        code = self.portfolio_code or _field(upstream.portfolio_code_field)
        if scope is None or code is None:
            why = 'needs a PortfolioResolver before it, or "portfolioScope" and "portfolioCodeSource".'
            validation.error(self.place(), f"{self.title()} {why}")
        return super().bind(upstream, validation).model_copy(update={"portfolio_scope": scope, "portfolio_code": code})

    def review(self, staged: Staged, ctx: StepContext) -> None:
        report_unknown_codes(ctx)

    def portfolio_values(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        """`scope` and `code`. Call it first: it takes out the records that are not ours."""
        assert self.portfolio_scope
        assert self.portfolio_code
        given = self.portfolio_scope, self.portfolio_code
        if given == (_field(ctx.upstream.portfolio_scope_field), _field(ctx.upstream.portfolio_code_field)):
            return {"scope": fail_if_null(records[given[0]]), "code": fail_if_null(records[given[1]])}
        directory = ctx.once(Directory, lambda: Directory.direct(ctx.book, given[0]))
        scope, code, _ = directory.place(records, records[given[1]], ctx, is_final=True)
        return {"scope": scope, "code": code}


class PositionSink(PortfolioSink):
    """A sink whose records have a portfolio and an instrument. Nothing is ever booked to the unknown instrument."""

    instrument_identifier_type: IdentifierType = setting("The type of the instrument's identifier.", LUID)
    instrument_identifier: FieldOrConstant | None = setting(
        "By default, the LUID that the InstrumentResolver found.", None
    )
    instrument_scope: list[Code] = setting("Where to look an identifier up. By default, the resolver's scopes.", [])

    def bind(self, upstream: Upstream, validation: Validation) -> Self:
        identifier = self.instrument_identifier
        if identifier is None and self.instrument_identifier_type == LUID:
            identifier = _field(upstream.luid_field)
        if identifier is None:
            why = 'or "instrumentIdentifierType" and "instrumentIdentifierSource".'
            validation.error(self.place(), f"{self.title()} needs an InstrumentResolver before it, {why}")
        scopes = self.instrument_scope or list(upstream.instrument_scopes) or ["default"]
        bound = super().bind(upstream, validation)
        return bound.model_copy(update={"instrument_identifier": identifier, "instrument_scope": scopes})

    def tell_upstream(self) -> Downstream:
        same = fields_of(self.portfolio_scope, self.portfolio_code, self.instrument_identifier)
        return super().tell_upstream() | Downstream(must_agree=same, keeps_files_apart=True)

    def luids(self, records: Records, ctx: StepContext) -> Value:
        """Each record's LUID. One whose sound identifier matches nothing fails, with the unknown instrument's."""
        assert self.instrument_identifier
        type, value = self.instrument_identifier_type, records[self.instrument_identifier]
        if type == LUID and self.instrument_identifier == _field(ctx.upstream.luid_field):
            unknown = complain(value.data == UNKNOWN_INSTRUMENT, "The record has no instrument.")
            return replace(value, errors=first_of(fail_if_null(value).errors, unknown))
        value = value.required()
        index = ctx.once(InstrumentIndex, lambda: InstrumentIndex(ctx, self.instrument_scope, type))
        found, subject = index.find(value.trimmed), f'{type} "'
        is_new = found["luid"].is_null() & found[SEVERAL].is_null() & ~value.is_empty
        errors = first_of(
            value.errors,
            complain(is_new, f"No instrument has the {subject}", value.trimmed, '".'),
            complain(
                found[SEVERAL].is_not_null(),
                subject,
                value.trimmed,
                '" matches several instruments: ',
                found[SEVERAL],
                ".",
            ),
        )
        return Value(records.constant(UNKNOWN_INSTRUMENT).data.zip_with(is_new, found["luid"]), errors)


def _field(name: str | None) -> FieldOrConstant | None:
    return FieldOrConstant(name, is_field=True) if name else None
