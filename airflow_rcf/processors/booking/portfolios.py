"""Matching records to portfolios, and the rule for accounts that are not ours."""

import re
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from airflow_rcf.books.reader import BookReader
from airflow_rcf.expressions.errors import complain, first_of, null_unless
from airflow_rcf.expressions.maps import positions
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import StepContext
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import FILTERED, STATE, State
from airflow_rcf.records.ledger import MATCHED_PORTFOLIO, UNMATCHED_PORTFOLIO
from airflow_rcf.settings.names import FieldOrConstant

EXPECTED = "expected"
"""A table of the `scope` and `code` of the portfolios that a file should mention."""
_UNKNOWN_CODES = "rcf:unknown codes"
_MOST_NAMED = 10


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
    known_keys: pl.Series | None = None
    """The keys from before it was narrowed. A portfolio that was left out on purpose is no unknown account."""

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
        One that is set aside has no scope, and its own unknown code.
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
            records.frame = records.frame.with_columns(null_unless(code.trimmed, is_unmatched).alias(_UNKNOWN_CODES))
            at = at.filter(self._leave_out(records, key, code, is_unmatched, ctx, is_final))
        if self.fans_out and is_shared.any():
            rows = records.expand(self._by_key["index"].gather(at))
        else:
            rows = self._by_key["index"].list.first().gather(at)
        codes = self.portfolios["code"].gather(rows)
        if _UNKNOWN_CODES in records.frame:
            codes = codes.fill_null(records.frame[_UNKNOWN_CODES])
            records.frame = records.frame.drop(_UNKNOWN_CODES)
        return Value(self.portfolios["scope"].gather(rows)), Value(codes), others

    def screen(self, records: Records, code: Value, ctx: StepContext) -> Records:
        """Leaves out the records that are surely not ours."""
        key = self._key(records, code)
        is_known = ~key.is_empty & ~records.is_unreadable
        is_unmatched = positions(key.trimmed, self._by_key["key"]).is_null() & is_known
        self._record_matches(records, key, is_unmatched, ~is_unmatched & is_known, ctx)
        if is_unmatched.any():
            self._leave_out(records, key, code, is_unmatched, ctx, is_final=True)
        return records

    def _leave_out(
        self, records: Records, key: Value, code: Value, is_unmatched: pl.Series, ctx: StepContext, is_final: bool
    ) -> pl.Series:
        """Drop the unmatched records, or set aside any that may be ours under a wrong code. Gives which rows stay."""
        is_unknown = is_unmatched & ~_is_ignored(key.trimmed, is_unmatched, ctx)
        if self.scope_field:
            is_unknown &= ~_is_ignored(code.trimmed, is_unknown, ctx)
        if self.known_keys is not None:
            is_unknown &= positions(key.trimmed, self.known_keys).is_null()
        if is_final:
            is_reported = is_unknown & _is_counted(records) & ~records.frame[FILTERED]
            _unknown_codes(ctx).update(key.trimmed.filter(is_reported).unique().to_list())
        stays = ~is_unmatched
        if ctx.input.needs_left_out:
            records.set_aside(is_unknown)
            stays |= is_unknown
        records.frame = records.frame.filter(stays)
        return stays

    def _key(self, records: Records, code: Value) -> Value:
        code = code.required()
        if self.scope_field is None:
            return code
        scope = records[self.scope_field].required()
        return Value(scope.trimmed + "/" + code.trimmed, first_of(scope.errors, code.errors), name=code.name)

    def _record_matches(
        self, records: Records, key: Value, unmatched: pl.Series | None, matched: pl.Series, ctx: StepContext
    ) -> None:
        ctx.tally(MATCHED_PORTFOLIO, int((matched & ~records.is_set_aside).sum()))
        is_rejected = records.frame[STATE] == State.REJECTED
        if is_rejected.any():
            records.ledger.add(MATCHED_PORTFOLIO, records.frame.filter(is_rejected & matched))
        if unmatched is not None and unmatched.any():
            counted = unmatched & _is_counted(records)
            message = complain(counted, f'{key.name} "', key.trimmed, f'" matches no portfolio{self.where}.')
            if message is not None:
                records.ledger.add(UNMATCHED_PORTFOLIO, records.frame.filter(counted), message.filter(counted))
                ctx.tally(UNMATCHED_PORTFOLIO, int(counted.sum()))


def report_unknown_codes(ctx: StepContext) -> None:
    """Ask for attention if the step has skipped records whose codes nobody knows. Call it after the last batch."""
    if codes := sorted(_unknown_codes(ctx)):
        named = ", ".join(f'"{code}"' for code in codes[:_MOST_NAMED])
        more = f" and {len(codes) - _MOST_NAMED:,} more" if codes[_MOST_NAMED:] else ""
        ctx.attention(
            f"Records were skipped because no portfolio has the account code {named}{more}: "
            "add a portfolio for each that is ours, and list the others in ignorePortfolioCodes."
        )


def _unknown_codes(ctx: StepContext) -> set[str]:
    return ctx.once(_UNKNOWN_CODES, set)


def _is_counted(records: Records) -> pl.Series:
    return records.live | (records.frame[STATE] == State.REJECTED)


def _is_ignored(codes: pl.Series, among: pl.Series, ctx: StepContext) -> pl.Series:
    patterns = (re.escape(one.strip()).replace(r"\*", ".*").replace(r"\?", ".") for one in ctx.ignored_portfolio_codes)
    ignored = re.compile("|".join(patterns), re.IGNORECASE | re.DOTALL)
    return codes.is_in(list(filter(ignored.fullmatch, codes.filter(among).unique()))).fill_null(False)
