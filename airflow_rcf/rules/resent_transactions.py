"""The transactions that a resend has dropped are cancelled with it."""

from collections.abc import Iterator

import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.plans.columns import CHANGES, IS_CANCEL, PORTFOLIO_KEY, STATED
from airflow_rcf.plans.frames import among, days_of, only, stacked, without
from airflow_rcf.plans.past import Past
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE, IS_SET_ASIDE, STATE, State
from airflow_rcf.rules.policies import ResendPolicy
from airflow_rcf.rules.resends import (
    ADVICE,
    SETTING,
    WOULD,
    deliveries,
    dropped_from,
    dropped_since,
    earlier_entries,
    listed,
)
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.entry import Entry, LoadedFile
from airflow_rcf.runs.journal import ENTRY

_IS_OLDER = "rcf:is older"
"""An earlier date stated the transaction too, so the resend may only have dropped an amendment."""


@rule(WOULD, SETTING)
def resent_transactions(plan: TransactionPlan, policy: ResendPolicy) -> pl.DataFrame | None:
    dropped = plan.dropped
    if dropped is None:
        return None
    if _has_unread_rows(plan):
        why = "The changes to {} come from a resend that lacks {}, which may be a row that could not be read."
    elif policy.on_resend:
        dropped = dropped.filter(_IS_OLDER)
        why = "The changes to {} come from a resend that has dropped {}, and would cancel what an earlier date booked."
    else:
        why = f"The changes to {{}} come from a resend that has dropped {{}}, and include cancelling that. {ADVICE}."
    if dropped.is_empty():
        return None
    ids = listed(dropped, PORTFOLIO_KEY, '"' + pl.col("transaction_id") + '"')
    # A file that came after the resend is no part of it.
    rank = plan.ctx.input.file_rank()
    rows = plan.pick(CHANGES, *plan.unit, where=rank <= dropped.select(rank.max()).item())
    return because(rows.join(ids, on=PORTFOLIO_KEY), why, PORTFOLIO_NAME, "dropped")


def cancel_dropped_transactions(plan: TransactionPlan) -> None:
    """Plan the cancels, unless some row could not be read, since it may be the one that seems to be dropped."""
    beside = [rows.with_columns(pl.lit(False).alias(_IS_OLDER)) for rows in _dropped_in_this_run(plan)]
    before = [
        only(rows, plan.read(plan.ctx.book, rows.lazy(), plan.entry), plan.unit) for rows in _dropped_earlier(plan)
    ]
    if not (beside or before):
        return
    plan.dropped = stacked(*beside, *before)
    if _has_unread_rows(plan):
        return
    for rows in beside:
        plan.withdraw(because(rows.drop(_IS_OLDER), 'Transaction "{}" is dropped by a later resend.', "transaction_id"))
    for rows in before:
        plan.cancel(rows.drop(_IS_OLDER))


def _dropped_earlier(plan: TransactionPlan) -> Iterator[pl.DataFrame]:
    past, columns = plan.past, [*plan.unit, "transaction_date"]
    entries = [entry for entry in earlier_entries(past) if not _is_read_again(entry, past)]
    stated = past.read(entries, STATED, columns, ~pl.col(IS_CANCEL))
    for rows in () if stated is None else dropped_since(past, entries, stated, plan.mentions, plan.unit):
        entries_then = past.on_days(days_of(rows["transaction_date"]))
        since = past.read(entries_then, STATED, plan.unit, among(rows, "transaction_id"))
        assert since is not None
        since = since.with_columns((pl.col("run_date") < past.now.run_date).any().over(plan.unit).alias(_IS_OLDER))
        # What another file has stated since is no longer the earlier one's to lose.
        latest = since.sort("run_date", ENTRY).unique(plan.unit, keep="last").select(*plan.unit, ENTRY, _IS_OLDER)
        yield _unless_misplaced(rows, plan).join(latest, on=[*plan.unit, ENTRY]).select(*columns, FILE, _IS_OLDER)


def _dropped_in_this_run(plan: TransactionPlan) -> Iterator[pl.DataFrame]:
    """A resend is often read beside the file that it replaces."""
    past, date = plan.past, pl.col("transaction_date")
    files = [
        file for file in past.now.files if all(one.run_date == past.now.run_date for one, _ in past.loads_of(file)[:1])
    ]
    files = [file for file in files if not _is_undone(file, past)]
    if len(deliveries(files)) < 2:
        return
    repeats = plan.mentions.filter(pl.struct(plan.unit).hash().is_duplicated())
    for earlier in deliveries([file for file in files if (repeats[FILE] == file.number).any()]):
        first = past.now.file(earlier[0])
        assert first
        later = [file for file in files if file.rank > first.rank and file.source == first.source]
        rows = plan.mentions.filter(pl.col(FILE).is_in(earlier), ~pl.col(IS_CANCEL))
        mentions = plan.mentions.filter(pl.col(FILE).is_in([file.number for file in later]))
        for lacking in dropped_from(rows, mentions, later, plan.unit):
            # Two days of a rolling file may come together. The second has only moved on from the oldest trades.
            dates = mentions.filter(pl.col(FILE) == lacking[FILE][0])["transaction_date"]
            has_moved_on = (date < dates.min()) & (pl.lit(dates.max()) > rows["transaction_date"].max())
            yield _unless_misplaced(lacking.filter(~has_moved_on.fill_null(False)), plan).select(*plan.unit, FILE)


def _is_undone(file: LoadedFile, past: Past) -> bool:
    undone = [entry.number for entry, _ in past.undone_loads_of(file)]
    return bool(undone) and all(entry.number > undone[0] for entry, _ in past.loads_of(file))


def _unless_misplaced(rows: pl.DataFrame, plan: TransactionPlan) -> pl.DataFrame:
    """An id that the file has under an unknown account code is not dropped."""
    left_out = plan.staged.left_out
    strays = (
        left_out.pick(pl.col("scope").is_null() & IS_SET_ASIDE, "transaction_id") if len(left_out) else rows.clear()
    )
    return without(rows, strays, ["transaction_id"])


def _is_read_again(entry: Entry, past: Past) -> bool:
    return all(any(then.is_copy_of(file) for file in past.now.files) for then in entry.files)


def _has_unread_rows(plan: TransactionPlan) -> bool:
    rejected = plan.staged.rejected(*plan.unit)
    is_unknown = pl.any_horizontal(pl.col(plan.unit).is_null()) | (pl.col(STATE) == State.UNREADABLE)
    return rejected is not None and rejected.select(is_unknown.any()).item()
