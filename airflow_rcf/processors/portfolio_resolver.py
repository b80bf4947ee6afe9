"""Finds each record's portfolio."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from airflow_rcf.books.book import Book
from airflow_rcf.books.limits import Code, PropertyKey
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.rows import Outputs, RowProcessor
from airflow_rcf.processors.booking.portfolios import CODE_FIELD, EXPECTED, EXPECTS_ALL, SCOPE_FIELD, Directory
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

    def writes(self) -> list[str]:
        return [] if self.screen_only else [self.resolved_scope_field, self.resolved_code_field]

    def offers(self, hints: Mapping[str, str]) -> Mapping[str, str]:
        if self.screen_only:
            return {}
        expects_all = {EXPECTS_ALL: "true"} if self.expect_all_portfolios else {}
        return {SCOPE_FIELD: self.resolved_scope_field, CODE_FIELD: self.resolved_code_field, **expects_all}

    def apply(self, records: Records, work: Work) -> Outputs:
        directory, is_final = self._directory(work), not work.is_read("unresolved")
        if self.screen_only:
            return {"resolved": directory.screen(records, records[self.portfolio_code], work)}
        scope, code, others = directory.place(records, records[self.portfolio_code], work, is_final)
        records[self.resolved_scope_field], records[self.resolved_code_field] = scope, code
        return {"resolved": records, "unresolved": others}

    def conclude(self, work: Work) -> None:
        if self.screen_only:
            return
        is_linked = pl.lit(self.resolution_mode != "Direct")
        work.save(EXPECTED, self._directory(work).portfolios.select("scope", "code", is_linked=is_linked))

    def _directory(self, work: Work) -> Directory:
        return work.once(Directory, lambda: self._narrowed(self._listed(work.book), work.book))

    def _listed(self, book: Book) -> Directory:
        if self.resolution_mode == "Direct" and self.scope:
            return Directory.direct(book, self.scope)
        if self.resolution_mode == "LinkedProperty" and (key := self.linked_code_property):
            found = book.portfolios(self.scope.text if self.scope else None, [key, *self._required_keys])
            linked = found.with_columns(key=pl.col(key)).filter(pl.col("key").str.strip_chars() != "")
            return Directory(linked, f" by {key}", fans_out=True)
        group = f"{self.group_scope}/{self.group_code}"
        if (members := book.portfolio_group(self.group_scope or "", self.group_code or "")) is None:
            raise Stop(f"There is no portfolio group {group}.")
        return Directory(members.unique(maintain_order=True).with_columns(key="code"), f" in the group {group}")

    @property
    def _required_keys(self) -> list[str]:
        return list(dict.fromkeys(one.key for one in self.required_properties if one.key != self.linked_code_property))

    def _narrowed(self, directory: Directory, book: Book) -> Directory:
        if self.required_properties:
            found = directory.portfolios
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
