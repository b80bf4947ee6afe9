"""Finds each record's instrument."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import polars as pl

from airflow_rcf.books.limits import CURRENCY, LUID, UNKNOWN_INSTRUMENT, Code, IdentifierType
from airflow_rcf.expressions.errors import Errors, complain, errors_where, first_of, null_unless
from airflow_rcf.expressions.evaluation import Evaluator
from airflow_rcf.expressions.syntax import Condition
from airflow_rcf.expressions.values import Value, choose
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import BatchesByPort, RowProcessor
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.processors.booking.instruments import SEVERAL, InstrumentIndex
from airflow_rcf.processors.booking.resolver import Resolver
from airflow_rcf.processors.shared.conditions import Evaluating
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldName, fold_key

_STAMPS = {"name": "name", "instrumenttype": "type", "type": "type", "lusidinstrumentid": "luid"} | dict.fromkeys(
    ("currency", "domccy", "domesticcurrency"), "currency"
)


class Identifier(Settings):
    """One way to look an instrument up."""

    label = "An identifier"

    type: IdentifierType = setting("The identifier type, such as `Isin`.", also=("identifierType",), published=True)
    source: FieldName = setting("The field that holds it.", also=("identifierSource", "sourceField"), published=True)
    when: Condition | None = setting("The records that it is tried for.", None)


@dataclass
class _Search:
    """How far a batch has got down the hierarchy."""

    undecided: pl.Series
    matches: list[tuple[pl.Series, str, pl.DataFrame]] = field(default_factory=list)
    tried: list[pl.Expr] = field(default_factory=list)
    errors: Errors = None
    several: Errors = None


class InstrumentResolver(Evaluating, Resolver, RowProcessor):
    """Adds each record's LUID. A record that matches nothing fails, unless `unresolved` is read."""

    subject = "instruments"

    identifier_mode: Literal["Single", "Hierarchy"] | None = setting("Which to use, when both are filled in.", None)
    identifier_type: IdentifierType | None = setting("The one identifier type.", None)
    identifier_source: FieldName | None = setting("The field that holds it.", None)
    identifier_hierarchy: list[Identifier] = setting(
        "Tried in order. `Currency` is tried only for a record with no other identifier, or where its `when` holds.",
        [],
        published=True,
    )
    resolved_luid_field: str = setting("The field for the LUID.", LUID)
    resolved_identifier_type_field: str | None = setting("A field for the type that matched.", None)
    stamp_fields: list[str] = setting(
        "Fields to add: `Name`, `InstrumentType`, `DomesticCurrency`, an identifier type or a property key.",
        [],
        published=True,
    )
    search_scope: list[Code] = setting("The scopes to look in, in order.", ["default"], published=True, min_length=1)
    sort_key: FieldName | None = setting("A field to sort the records by.", None)

    @property
    def _identifiers(self) -> list[Identifier]:
        if self.identifier_hierarchy and self.identifier_mode != "Single":
            return self.identifier_hierarchy
        return [Identifier.model_construct(type=self.identifier_type, source=self.identifier_source)]

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self._identifiers is not self.identifier_hierarchy:
            self.require(validation, 'or "identifierHierarchy"', "identifier_type", "identifier_source")

    def field_use(self) -> FieldUse:
        reads = [name for one in self._identifiers for name in one.fields_read()]
        if self.sort_key:
            reads.append(self.sort_key)
        writes = [self.resolved_luid_field]
        if self.resolved_identifier_type_field:
            writes.append(self.resolved_identifier_type_field)
        return FieldUse(reads=reads, writes=writes, may_write=self.stamp_fields, sorts_by=self.sort_key)

    def tell_downstream(self, upstream: Upstream, port: Port) -> Upstream:
        return replace(
            upstream,
            luid_field=self.resolved_luid_field,
            instrument_scopes=tuple(self.search_scope),
            has_only_leftovers=upstream.has_only_leftovers or port.name == "unresolved",
        )

    def apply(self, records: Records, ctx: StepContext) -> BatchesByPort:
        search = self._search(records, ctx)
        for cancels in ctx.downstream.cancels:
            needs_instrument = ~Evaluator(records).test(cancels).holds
            search.errors = errors_where(search.errors, needs_instrument)
            search.undecided &= needs_instrument
        records.fail(first_of(search.errors, errors_where(search.several, search.undecided)))
        unmatched = search.undecided if search.several is None else search.undecided & search.several.is_null()
        outputs, is_new = {"resolved": records}, unmatched
        if unmatched.any():
            tried = pl.select(pl.concat_str(search.tried, separator=" or ", ignore_nulls=True)).to_series()
            is_new = unmatched & (tried != "")
            if "unresolved" in ctx.needed_ports:
                outputs["unresolved"] = records.divert(unmatched)
            else:
                names = ", ".join(one.source for one in self._identifiers)
                records.fail(complain(is_new, "No instrument has the ", tried, "."))
                records.fail(complain(unmatched, f"The record has no instrument identifier in {names}."))
        self._stamp(records, search, is_new)
        return outputs

    def _search(self, records: Records, ctx: StepContext) -> _Search:
        evaluator, search = self.evaluator(records, ctx), _Search(records.flags(True))
        securities = [records[one.source] for one in self._identifiers if one.type != CURRENCY]
        for one in self._identifiers:
            truth, value = evaluator.within(search.undecided).test(one.when), records[one.source]
            applies = search.undecided & truth.holds
            if one.type == CURRENCY and one.when is None:
                for other in securities:
                    applies &= other.is_empty if other.errors is None else other.is_empty & other.errors.is_null()
            errors = first_of(errors_where(truth.errors, search.undecided), errors_where(value.errors, applies))
            if errors is not None:
                search.errors = first_of(search.errors, errors)
                search.undecided &= errors.is_null()
            sought = null_unless(value.trimmed, applies)
            found = ctx.once(("index", one.type), partial(self._index, one.type, ctx)).find(sought)
            search.tried.append(f'{one.type} "' + pl.lit(sought) + '"')
            several = complain(
                found[SEVERAL].is_not_null(),
                f'{one.type} "',
                sought,
                '" matches several instruments: ',
                found[SEVERAL],
                ".",
            )
            search.several = first_of(search.several, several)
            is_match = found["luid"].is_not_null()
            search.matches.append((is_match, one.type, found))
            search.undecided &= ~is_match
        return search

    def _index(self, type: str, ctx: StepContext) -> InstrumentIndex:
        keys = [key for key in map(_stamp_column, self.stamp_fields) if "/" in key]
        return InstrumentIndex(ctx, self.search_scope, type, keys)

    def _stamp(self, records: Records, search: _Search, is_new: pl.Series) -> None:
        def matched(column: str, otherwise: Value) -> Value:
            return choose([(rows, Value(found[column])) for rows, _, found in search.matches], otherwise)

        nothing = records.constant(None)
        stamps = {name: matched(_stamp_column(name), nothing) for name in self.stamp_fields}
        # A sound identifier that matches nothing is no known holding. Any other rejected record could be any of them.
        stamps[self.resolved_luid_field] = matched(
            "luid", choose([(is_new, records.constant(UNKNOWN_INSTRUMENT))], nothing)
        )
        if self.resolved_identifier_type_field:
            types = [(rows, records.constant(type)) for rows, type, _ in search.matches]
            stamps[self.resolved_identifier_type_field] = choose(types, nothing)
        for name, value in stamps.items():
            records[name] = value


def _stamp_column(name: str) -> str:
    return _STAMPS.get(fold_key(name)) or (name if "/" in name else f"Instrument/default/{name}")
