"""Sinks that write to the book."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Self

import polars as pl

from airflow_rcf.books.book import FROM, MESSAGE, UNTIL, Answer, Property
from airflow_rcf.books.limits import (
    LONGEST_LABEL,
    LUID,
    MOST_PROPERTIES,
    UNKNOWN_INSTRUMENT,
    Code,
    IdentifierType,
    as_text,
)
from airflow_rcf.expressions.comparisons import is_true
from airflow_rcf.expressions.dates import DateFormat
from airflow_rcf.expressions.errors import complain, errors_where, first_of, null_unless
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.downstream import Demands
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.processors.booking.instants import cut_of, read_instants, run_instant
from airflow_rcf.processors.booking.instruments import INSTRUMENT_SCOPES, LUID_FIELD, SEVERAL, InstrumentIndex
from airflow_rcf.processors.booking.portfolios import CODE_FIELD, SCOPE_FIELD, Directory
from airflow_rcf.processors.booking.properties import PropertyMapping
from airflow_rcf.records.batch import Records
from airflow_rcf.records.ledger import Kind
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldOrConstant

_KINDS: dict[str, Kind] = {"accepted": "loaded", "refused": "failed", "pending": "pending", "warned": "warning"}


class BookSink(Sink):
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

    def dry_write(self, staged: Staged, work: Work) -> None:
        """The book of a dry run writes nothing."""
        self.write(staged, work)

    @property
    def properties(self) -> list[Property]:
        return [one.property for one in self.property_mappings]

    def instants(
        self, given: FieldOrConstant | None, records: Records, work: Work, formats: Sequence[str] = ()
    ) -> Value:
        """A date field as instants. With no field, the run date."""
        cut = cut_of(self.cut_label, work)
        if given is None:
            return run_instant(cut, records, work)
        return read_instants(given, [*formats, *self.date_formats], cut, records, work)

    def typed(
        self, given: FieldOrConstant, data_type: str, records: Records, work: Work, formats: Sequence[str] = ()
    ) -> Value:
        """A value as `string`, `number`, `date` or `boolean`, which is the text true or false."""
        value = records[given]
        if data_type == "boolean":
            truth = is_true(value)
            return Value(null_unless(truth.holds.cast(pl.String), ~value.is_empty), name=value.name).failing(
                truth.errors
            )
        if data_type == "date":
            return self.instants(given, records, work, formats)
        return value.number if data_type == "number" else as_text(value, LONGEST_LABEL)

    def property_values(self, records: Records, work: Work) -> dict[str, Value]:
        values = {}
        for one in self.property_mappings:
            values[one.key] = value = self.typed(one.given, one.property.data_type, records, work, one.date_formats)
            if not one.property.is_perpetual:
                dated = {FROM: fail_if_null(self.instants(one.effective_from, records, work, one.date_formats))}
                dated |= (
                    {UNTIL: self.instants(one.effective_until, records, work, one.date_formats)}
                    if one.effective_until
                    else {}
                )
                is_set = value.data.is_not_null()
                values |= {
                    one.key + end: replace(date, errors=errors_where(date.errors, is_set))
                    for end, date in dated.items()
                }
        return values

    @staticmethod
    def record_answers(answers: Iterable[Answer], work: Work) -> int:
        """Enter the book's answers in the ledger. Gives how many rows it accepted."""
        accepted = 0
        for answer in answers:
            is_accepted = answer.verdict == "accepted"
            work.ledger.add(_KINDS[answer.verdict], answer.rows, None if is_accepted else pl.col(MESSAGE))
            accepted += answer.rows.height * is_accepted
        return accepted


def fail_if_null(value: Value) -> Value:
    """For a value that has already been read as text, a number or an instant."""
    return value.failing(complain(value.data.is_null(), f"{value.name} is empty.")) if value.data.has_nulls() else value


class PortfolioSink(BookSink):
    """Its records belong to portfolios, which it looks up itself unless a resolver has."""

    portfolio_scope: FieldOrConstant | None = setting("By default, what the PortfolioResolver found.", None)
    portfolio_code: FieldOrConstant | None = setting("By default, what the PortfolioResolver found.", None)

    def adopt(self, hints: Mapping[str, str], validation: Validation) -> Self:
        scope, code = (_offered(hints, name) for name in (SCOPE_FIELD, CODE_FIELD))
        chosen = {"portfolio_scope": self.portfolio_scope or scope, "portfolio_code": self.portfolio_code or code}
        adopted = super().adopt(hints, validation).model_copy(update=chosen)
        if adopted.portfolio_scope is None or adopted.portfolio_code is None:
            why = 'needs a PortfolioResolver before it, or "portfolioScope" and "portfolioCodeSource".'
            validation.error(self.place(), f"{self.title()} {why}")
        return adopted

    def portfolio_values(self, records: Records, work: Work) -> dict[str, Value]:
        """`scope` and `code`. Call it first: it takes out the records that are not ours."""
        assert self.portfolio_scope
        assert self.portfolio_code
        given = self.portfolio_scope, self.portfolio_code
        if given == (_offered(work.step.hints, SCOPE_FIELD), _offered(work.step.hints, CODE_FIELD)):
            return {"scope": fail_if_null(records[given[0]]), "code": fail_if_null(records[given[1]])}
        directory = work.once(Directory, lambda: Directory.direct(work.book, given[0]))
        scope, code, _ = directory.place(records, records[given[1]], work, is_final=True)
        return {"scope": scope, "code": code}


class PositionSink(PortfolioSink):
    """Its records have an instrument too. Nothing is ever booked to the unknown instrument."""

    instrument_identifier_type: IdentifierType = setting("The type of the instrument's identifier.", LUID)
    instrument_identifier: FieldOrConstant | None = setting(
        "By default, the LUID that the InstrumentResolver found.", None
    )
    instrument_scope: list[Code] = setting("Where to look an identifier up. By default, the resolver's scopes.", [])

    def adopt(self, hints: Mapping[str, str], validation: Validation) -> Self:
        luid = _offered(hints, LUID_FIELD) if self.instrument_identifier_type == LUID else None
        chosen = {
            "instrument_identifier": self.instrument_identifier or luid,
            "instrument_scope": self.instrument_scope or hints.get(INSTRUMENT_SCOPES, "default").split(","),
        }
        if chosen["instrument_identifier"] is None:
            why = (
                'needs an InstrumentResolver before it, or "instrumentIdentifierType" and "instrumentIdentifierSource".'
            )
            validation.error(self.place(), f"{self.title()} {why}")
        return super().adopt(hints, validation).model_copy(update=chosen)

    def position_demands(self, units: FieldOrConstant, *same: FieldOrConstant | None) -> Demands:
        givens = (self.portfolio_scope, self.portfolio_code, self.instrument_identifier, *same)
        names = tuple(name for given in givens if given for name in given.fields_read())
        return Demands(names, tuple(units.fields_read()), files_apart=True)

    def luids(self, records: Records, work: Work) -> Value:
        """A casualty with a sound identifier that matches nothing has the unknown instrument's LUID."""
        assert self.instrument_identifier
        type, value = self.instrument_identifier_type, records[self.instrument_identifier]
        if type == LUID and self.instrument_identifier == _offered(work.step.hints, LUID_FIELD):
            unknown = complain(value.data == UNKNOWN_INSTRUMENT, "The record has no instrument.")
            return replace(value, errors=first_of(fail_if_null(value).errors, unknown))
        value = value.required()
        index = work.once(InstrumentIndex, lambda: InstrumentIndex(work.book, self.instrument_scope, type))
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


def _offered(hints: Mapping[str, str], name: str) -> FieldOrConstant | None:
    return FieldOrConstant(hints[name], is_field=True) if name in hints else None
