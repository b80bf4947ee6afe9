"""A resend is a later file for the same business date that repeats more than half of an earlier one's keys."""

from collections.abc import Iterator, Sequence

import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.plans.columns import CHANGES, IS_CANCEL, PORTFOLIO_KEY, REPLACES, REVISED, STATED, stacked
from airflow_rcf.plans.holdings import REPLACED, HoldingPlan
from airflow_rcf.plans.lots import HOLDING, INSTANT, as_lots, only, typed_like, without
from airflow_rcf.plans.past import Past, among, days_of
from airflow_rcf.plans.statements import read_lots
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE, STATE, State
from airflow_rcf.rules.policies import ResendPolicy
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.entry import Entry, LoadedFile
from airflow_rcf.runs.journal import ENTRY, TABLE

_WOULD = "Leave in the book what a resend has dropped. The held changes include taking it out"
_SETTING = '`onResend: "Cancel"` or `"Keep"`'
_ADVICE = 'Set onResend to "Cancel" or "Keep"'
_ADJUSTED = HOLDING[:-1]


@rule(_WOULD, _SETTING)
def resent_transactions(plan: TransactionPlan, policy: ResendPolicy) -> pl.DataFrame | None:
    if plan.dropped is None or (policy.on_resend and not _has_unread_rows(plan)):
        return None
    dropped = _listed(plan.dropped, PORTFOLIO_KEY, '"' + pl.col("transaction_id") + '"')
    rows = plan.pick(CHANGES, *plan.unit).join(dropped, on=PORTFOLIO_KEY)
    why = "The changes to {} come from a resend that has dropped {}, and include cancelling that. "
    return because(rows, f"{why}{_ADVICE}.", PORTFOLIO_NAME, "dropped")


@rule(_WOULD, _SETTING)
def resent_adjustments(plan: HoldingPlan, policy: ResendPolicy) -> pl.DataFrame | None:
    if plan.dropped is None or policy.on_resend:
        return None
    dropped = _listed(plan.dropped, INSTANT, pl.lit(plan.names.column(plan.dropped["luid"])))
    return because(dropped, "a resend has dropped {}, whose adjustment would be taken back. " + _ADVICE, "dropped")


def cancel_dropped_transactions(plan: TransactionPlan) -> None:
    """Plan the cancels. Where a row could not be read, it may be the one that seems to be dropped."""
    if plan.ctx.options.force and _has_unread_rows(plan):
        return
    beside, before = list(_dropped_in_this_run(plan)), list(_dropped_since_earlier_runs(plan))
    if beside or before:
        for rows in beside:
            plan.withdraw(because(rows, 'Transaction "{}" is dropped by a later resend.', "transaction_id"))
        for rows in before:
            plan.cancel(rows)
        cancels = plan.pick([REVISED], *plan.unit, where=pl.col(IS_CANCEL))
        plan.dropped = stacked(*beside, *(only(rows, cancels, plan.unit) for rows in before))


def without_dropped_adjustments(plan: HoldingPlan, lots: pl.DataFrame) -> pl.DataFrame:
    """The lots to plan. Where a resend has dropped a holding, they become their instant's whole adjustment."""
    past, lots = plan.past, as_lots(lots)
    entries = _same_date(past)
    stated = read_lots(past, entries, lots)
    if stated is None:
        return lots
    mentions = stacked(lots, as_lots(plan.staged.left_out.pick()) if len(plan.staged.left_out) else None)
    latest = stated.sort(ENTRY).unique(_ADJUSTED, keep="last")
    found = [only(rows, latest, [*_ADJUSTED, ENTRY]) for rows in _dropped(past, entries, stated, mentions, _ADJUSTED)]
    dropped = only(stacked(stated.clear(), *found), lots, INSTANT)
    written = as_lots(plan.ctx.book.adjustments(dropped.select(INSTANT).unique())) if dropped.height else dropped
    dropped = only(dropped, written, _ADJUSTED)
    if dropped.is_empty():
        return lots
    plan.dropped = stacked(plan.dropped, dropped)
    others = without(without(only(written, dropped, INSTANT), dropped, _ADJUSTED), lots, _ADJUSTED)
    # What the instant had for those holdings before this date's first file comes back.
    replaced = past.journal.read(entries, [REPLACED])
    if replaced is not None:
        first = stated.group_by(_ADJUSTED).agg(pl.min(ENTRY))
        others = stacked(
            others, only(only(replaced, first, [*_ADJUSTED, ENTRY]), dropped, _ADJUSTED).drop(ENTRY, TABLE)
        )
    whole = stacked(only(lots, dropped, INSTANT), typed_like(others, lots)).drop("mode")
    whole = whole.join(written.select(*INSTANT, "mode").unique(INSTANT), on=INSTANT)
    return stacked(without(lots, dropped, INSTANT), whole.with_columns(pl.lit(True).alias(REPLACES)))


def _same_date(past: Past) -> list[Entry]:
    """This step's earlier entries for the date."""
    now = past.now
    return [one for one in past.own(past.earlier_runs) if (one.step, one.run_date) == (now.step, now.run_date)]


def _is_read_again(entry: Entry, past: Past) -> bool:
    return all(any(then.is_copy_of(file) for file in past.now.files) for then in entry.files)


def _dropped(
    past: Past, entries: list[Entry], stated: pl.DataFrame, mentions: pl.DataFrame, key: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The rows of earlier runs' files that a resend in this run lacks, with the resend's `FILE`."""
    for entry in entries:
        later = [file for file in past.now.files if all(one.number > entry.number for one, _ in past.loads_of(file))]
        for earlier in _deliveries(entry.files):
            rows = stated.filter(pl.col(ENTRY) == entry.number, pl.col(FILE).is_in(earlier))
            yield from _lacking(rows, mentions, later, key)


def _lacking(
    earlier: pl.DataFrame, mentions: pl.DataFrame, later: Sequence[LoadedFile], key: Sequence[str]
) -> Iterator[pl.DataFrame]:
    earlier = earlier.unique(key, maintain_order=True)
    lacking = without(earlier, mentions, list(key))
    if lacking.is_empty() or lacking.height * 2 >= earlier.height:
        return
    is_cancel = pl.col(IS_CANCEL).fill_null(False) if IS_CANCEL in mentions else pl.lit(False)
    for files in _deliveries(later):
        own = mentions.filter(pl.col(FILE).is_in(files))
        # A cancel neither repeats a key nor lacks it, so a file of cancels is no resend.
        standing = without(earlier, own.filter(is_cancel), list(key))
        if only(standing, own, list(key)).height * 2 > standing.height:
            yield lacking.with_columns(pl.lit(files[0], pl.UInt32).alias(FILE))
            return


def _dropped_since_earlier_runs(plan: TransactionPlan) -> Iterator[pl.DataFrame]:
    past, columns = plan.past, [*plan.unit, "transaction_date"]
    entries = [entry for entry in _same_date(past) if not _is_read_again(entry, past)]
    stated = past.read(entries, STATED, columns, ~pl.col(IS_CANCEL))
    for rows in () if stated is None else _dropped(past, entries, stated, plan.mentions, plan.unit):
        since = past.read(
            past.on_days(days_of(rows["transaction_date"])), STATED, plan.unit, among(rows, "transaction_id")
        )
        assert since is not None
        # What another file has stated since is no longer the earlier one's to lose.
        latest = since.sort("run_date", ENTRY).unique(plan.unit, keep="last")
        yield only(rows, latest, [*plan.unit, ENTRY]).select(*columns, FILE)


def _dropped_in_this_run(plan: TransactionPlan) -> Iterator[pl.DataFrame]:
    """A resend is often read beside the file that it replaces."""
    past = plan.past
    files = [
        file for file in past.now.files if all(one.run_date == past.now.run_date for one, _ in past.loads_of(file)[:1])
    ]
    if len(_deliveries(files)) < 2:
        return
    repeats = plan.mentions.filter(pl.struct(plan.unit).hash().is_duplicated())
    for earlier in _deliveries([file for file in files if (repeats[FILE] == file.number).any()]):
        first = past.now.file(earlier[0])
        assert first
        later = [file for file in files if file.rank > first.rank and file.source == first.source]
        rows = plan.mentions.filter(pl.col(FILE).is_in(earlier), ~pl.col(IS_CANCEL))
        mentions = plan.mentions.filter(pl.col(FILE).is_in([file.number for file in later]))
        yield from (lacking.select(*plan.unit, FILE) for lacking in _lacking(rows, mentions, later, plan.unit))


def _deliveries(files: Sequence[LoadedFile]) -> list[list[int]]:
    """The files' numbers, with the pages of one reply together."""
    by_rank: dict[int, list[int]] = {}
    for file in files:
        by_rank.setdefault(file.rank, []).append(file.number)
    return list(by_rank.values())


def _has_unread_rows(plan: TransactionPlan) -> bool:
    rejected = plan.staged.rejected(*plan.unit)
    is_unknown = pl.any_horizontal(pl.col(plan.unit).is_null()) | (pl.col(STATE) == State.UNREADABLE)
    return rejected is not None and rejected.select(is_unknown.any()).item()


def _listed(dropped: pl.DataFrame, by: list[str], name: pl.Expr) -> pl.DataFrame:
    names = pl.col("dropped").unique().sort()
    more = pl.when(names.len() > 5).then(pl.format(" and {} more", names.len() - 5)).otherwise(pl.lit(""))
    return dropped.with_columns(dropped=name).group_by(by).agg(dropped=names.head(5).str.join(", ") + more)
