"""Finds each record's portfolio."""

from dataclasses import replace
from typing import Literal

import polars as pl

from airflow_rcf.books.limits import Code, PropertyKey
from airflow_rcf.books.reader import BookReader
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.rows import BatchesByPort, RowProcessor
from airflow_rcf.flows.upstream import Port, Upstream
from airflow_rcf.processors.booking.portfolios import EXPECTED, Directory, report_unknown_codes
from airflow_rcf.processors.booking.resolver import Resolver
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation
from airflow_rcf.settings.names import FieldOrConstant, Text, fold

_NEEDS = {
    "LinkedProperty": ["linked_code_property"],
    "PortfolioGroup": ["group_scope", "group_code"],
    "Direct": ["scope"],
}


class RequiredProperty(Settings):
    """A property that a portfolio must have."""

    label = "A required property"

    key: PropertyKey = setting("Its key.", published=True)
    value: Text = setting("Its value, in any case.", published=True)


class PortfolioResolver(Resolver, RowProcessor):
    """Adds each record's portfolio. A code that matches none is skipped as not ours, unless `unresolved` is read."""

    subject = "portfolios"
    drops_records = True

    resolution_mode: Literal["LinkedProperty", "PortfolioGroup", "Direct"] = setting(
        "Match a property of the portfolio, the code of a group's member, or a code in a scope.", published=True
    )
    portfolio_code: FieldOrConstant = setting("The account or portfolio code.", published=True)
    linked_code_property: PropertyKey | None = setting(
        "The property that holds the code. Several portfolios may share one.", None, published=True
    )
    required_properties: list[RequiredProperty] = setting("Only portfolios with these count.", [], published=True)
    scope: FieldOrConstant | None = setting(
        "For `Direct`. It also narrows `LinkedProperty`.", None, also=("portfolioScope",)
    )
    group_scope: Code | None = setting("For `PortfolioGroup`.", None, also=("portfolioGroupScope",))
    group_code: Code | None = setting("For `PortfolioGroup`.", None, also=("portfolioGroupCode",))
    resolved_scope_field: str = setting("The field for the portfolio's scope.", "ResolvedPortfolioScope")
    resolved_code_field: str = setting("The field for the portfolio's code.", "ResolvedPortfolioCode")
    expect_all_portfolios: bool = setting("A portfolio that a holdings file does not mention is an error.", False)
    screen_only: bool = setting("Only leave out the records that are not ours, and add no portfolio.", False)

    def check(self, validation: Validation) -> None:
        self.require(validation, f"for {self.resolution_mode}", *_NEEDS[self.resolution_mode])
        if self.scope and self.scope.is_field and self.resolution_mode != "Direct":
            validation.error(self.place("scope"), 'Only the mode Direct takes "scopeSource". Give "scope" instead.')

    def field_use(self) -> FieldUse:
        writes = [] if self.screen_only else [self.resolved_scope_field, self.resolved_code_field]
        return FieldUse(reads=self.fields_read(), writes=writes)

    def tell_downstream(self, upstream: Upstream, port: Port) -> Upstream:
        if self.screen_only:
            return upstream
        return replace(
            upstream,
            portfolio_scope_field=self.resolved_scope_field,
            portfolio_code_field=self.resolved_code_field,
            expects_all_portfolios=upstream.expects_all_portfolios or self.expect_all_portfolios,
        )

    def apply(self, records: Records, ctx: StepContext) -> BatchesByPort:
        directory, is_final = self._directory(ctx), "unresolved" not in ctx.needed_ports
        if self.screen_only:
            return {"resolved": directory.screen(records, records[self.portfolio_code], ctx)}
        scope, code, others = directory.place(records, records[self.portfolio_code], ctx, is_final)
        records[self.resolved_scope_field], records[self.resolved_code_field] = scope, code
        return {"resolved": records, "unresolved": others}

    def finish(self, ctx: StepContext) -> None:
        report_unknown_codes(ctx)
        if self.screen_only:
            return
        is_linked = pl.lit(self.resolution_mode != "Direct")
        ctx.save(EXPECTED, self._directory(ctx).portfolios.select("scope", "code", is_linked=is_linked))

    def _directory(self, ctx: StepContext) -> Directory:
        return ctx.once(Directory, lambda: self._narrowed(self._listed(ctx.book), ctx.book))

    def _listed(self, book: BookReader) -> Directory:
        if self.resolution_mode == "Direct" and self.scope:
            return Directory.direct(book, self.scope)
        if self.resolution_mode == "LinkedProperty" and (key := self.linked_code_property):
            found = book.portfolios(self.scope.text if self.scope else None, [key, *self._required_keys])
            linked = found.with_columns(key=pl.col(key)).filter(pl.col("key").str.strip_chars() != "")
            return Directory(linked, f" by {key}", fans_out=True)
        group = f"{self.group_scope}/{self.group_code}"
        members = book.portfolio_group(self.group_scope or "", self.group_code or "")
        if members is None:
            raise Stop(f"There is no portfolio group {group}.")
        return Directory(members.unique(maintain_order=True).with_columns(key="code"), f" in the group {group}")

    @property
    def _required_keys(self) -> list[str]:
        return list(dict.fromkeys(one.key for one in self.required_properties if one.key != self.linked_code_property))

    def _narrowed(self, directory: Directory, book: BookReader) -> Directory:
        if self.required_properties:
            found = directory.portfolios
            directory.known_keys = found["key"].str.strip_chars().unique()
            if self.resolution_mode != "LinkedProperty":
                facts = book.portfolios(None, [one.key for one in self.required_properties])
                found = found.join(facts, on=["scope", "code"], maintain_order="left")
            tests = (
                pl.col(one.key).str.strip_chars().str.to_lowercase() == fold(one.value)
                for one in self.required_properties
            )
            directory.portfolios = found.filter(tests)
            directory.where += " with the required properties"
        return directory
