"""Matching records to portfolios, and the rule for accounts that are not ours."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from airflow_rcf.books.reader import BookReader
from airflow_rcf.expressions.errors import complain, first_of
from airflow_rcf.expressions.maps import positions
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILTERED, IS_LIVE, STATE, State
from airflow_rcf.records.ledger import MATCHED_PORTFOLIO, UNMATCHED_PORTFOLIO
from airflow_rcf.settings.names import FieldOrConstant

EXPECTED = "expected"
"""A table of the `scope` and `code` of the portfolios that a file should mention."""


@dataclass
class Directory:
    portfolios: pl.DataFrame
    """`scope`, `code`, and the `key` by which records name each."""
    where: str
    """Ends the sentence "… matches no portfolio"."""
    fans_out: bool = False
    """Whether one key may feed several portfolios."""
    scope_field: str | None = None
    """Set where keys begin with the record's own scope."""

    @classmethod
    def direct(cls, book: BookReader, scope: FieldOrConstant) -> "Directory":
        if scope.is_field:
            key = pl.concat_str("scope", "code", separator="/")
            return cls(book.portfolios(None).with_columns(key=key), "", scope_field=scope.text)
        return cls(book.portfolios(scope.text).with_columns(key="code"), f" in the scope {scope.text}")

    @cached_property
    def _by_key(self) -> pl.DataFrame:
        keys = self.portfolios.with_row_index().with_columns(pl.col("key").str.strip_chars())
        return keys.filter(pl.col("key") != "").group_by("key", maintain_order=True).agg("index")

    def place(self, records: Records, code: Value, ctx: StepContext, is_final: bool) -> tuple[Value, Value, Records]:
        """Leaves in `records` those that are, or may be, ours. Gives their scopes and codes, and the other records.

        With `is_final`, nothing else will claim the others, so they are skipped whatever else is wrong with them.
        """
        key = self._key(records, code)
        at = positions(key.trimmed, self._by_key["key"])
        is_shared = self._by_key["index"].list.len() > 1
        if not self.fans_out and is_shared.any():
            key = key.failing(
                complain(is_shared.gather(at), f'{code.name} "', key.text, '" matches several portfolios.')
            )
        records.fail(key.errors)
        is_unknown = key.is_empty | records.is_unreadable
        is_unmatched = at.is_null() & ~is_unknown
        others = records.where(is_unmatched | (is_unknown & ~records.frame[FILTERED]))
        self._record_matches(records, key, is_unmatched if is_final else None, ~is_unmatched & ~is_unknown, ctx)
        at = at.zip_with(~is_unknown, at.clear(1))
        if is_unmatched.any():
            records.frame, at = records.frame.filter(~is_unmatched), at.filter(~is_unmatched)
        if self.fans_out and is_shared.any():
            rows = records.expand(self._by_key["index"].gather(at))
        else:
            rows = self._by_key["index"].list.first().gather(at)
        return Value(self.portfolios["scope"].gather(rows)), Value(self.portfolios["code"].gather(rows)), others

    def screen(self, records: Records, code: Value, ctx: StepContext) -> Records:
        """Without the records that are surely not ours."""
        key = self._key(records, code)
        is_known = ~key.is_empty & ~records.is_unreadable
        is_unmatched = positions(key.trimmed, self._by_key["key"]).is_null() & is_known
        self._record_matches(records, key, is_unmatched, ~is_unmatched & is_known, ctx)
        return records.where(~is_unmatched)

    def _key(self, records: Records, code: Value) -> Value:
        code = code.required()
        if self.scope_field is None:
            return code
        scope = records[self.scope_field].required()
        return Value(scope.trimmed + "/" + code.trimmed, first_of(scope.errors, code.errors), name=code.name)

    def _record_matches(
        self, records: Records, key: Value, unmatched: pl.Series | None, matched: pl.Series, ctx: StepContext
    ) -> None:
        ctx.tally(MATCHED_PORTFOLIO, int(matched.sum()))
        is_rejected = records.frame[STATE] == State.REJECTED
        if is_rejected.any():
            records.ledger.add(MATCHED_PORTFOLIO, records.frame.filter(is_rejected & matched))
        if unmatched is not None and unmatched.any():
            counted = unmatched & (is_rejected | records.frame.select(IS_LIVE).to_series())
            message = complain(counted, f'{key.name} "', key.trimmed, f'" matches no portfolio{self.where}.')
            if message is not None:
                records.ledger.add(UNMATCHED_PORTFOLIO, records.frame.filter(counted), message.filter(counted))
                ctx.tally(UNMATCHED_PORTFOLIO, int(counted.sum()))
