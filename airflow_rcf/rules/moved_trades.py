"""An id that this dataflow has booked in one portfolio, and that now comes for another."""

import polars as pl

from airflow_rcf.books.model import MESSAGE, TRANSACTION_KEY
from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.plans.columns import IS_CANCEL, NEW, PORTFOLIO_KEY, STATED, UNCHANGED
from airflow_rcf.plans.frames import among, days_of, without
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE, HIDDEN_COLUMNS, ID
from airflow_rcf.rules.policies import TransactionPolicy
from airflow_rcf.rules.rule import because, rule

_THERE = ["scope there", "code there"]
_THERE_NAME = pl.concat_str(_THERE, separator="/")


@rule(
    "Book an id that this dataflow has in another portfolio, with the same instrument and date, "
    "where the delivery does not mention that one",
    '`idsUniqueIn: "Dataflow"` moves it, and `"Portfolio"` books both',
)
def moved_trade(plan: TransactionPlan, policy: TransactionPolicy) -> pl.DataFrame | None:
    rows = None if policy.ids_unique_in else _booked_elsewhere(plan, is_exact=True)
    why = (
        'Transaction "{}" would be in {} as well as in {}. '
        'Set idsUniqueIn to "Dataflow" to move it, or to "Portfolio" to book both.'
    )
    return None if rows is None else because(rows, why, "transaction_id", PORTFOLIO_NAME, _THERE_NAME)


def move_trades(plan: TransactionPlan) -> None:
    """Cancel each new transaction where it was before, unless that is later news than its row."""
    if not plan.ctx.options.force:
        _skip_cancelled_elsewhere(plan)
    rows = _booked_elsewhere(plan, is_exact=False)
    if rows is None:
        return
    is_old = (pl.col("run_date") > plan.entry.run_date) | pl.col(FILE).is_in(plan.past.lingering)
    is_late = is_old & (not plan.ctx.options.force)
    late = because(
        rows.filter(is_late),
        'Transaction "{}" was put in {} by the run for {}.',
        "transaction_id",
        _THERE_NAME,
        "run_date",
    )
    plan.skip(plan.with_same_record(late.select(*plan.unit, MESSAGE).unique(plan.unit)))
    old = _keys_there(without(rows, late, plan.unit), *HIDDEN_COLUMNS)
    if old.height and plan.past.lingering:
        why = 'Transaction "{}" is moved to another portfolio by a later file.'
        plan.pass_over(because(old.select(plan.unit).unique(), why, "transaction_id"))
    plan.cancel(old)


def _skip_cancelled_elsewhere(plan: TransactionPlan) -> None:
    """A later date may have moved a transaction and then cancelled it, which leaves nothing in the book to find."""
    past, new = plan.past, plan.pick([NEW], *plan.unit)
    cancels = past.changes(past.own(past.later), plan.unit, among(new, "transaction_id") & pl.col(IS_CANCEL))
    if cancels is not None:
        dates = without(cancels, plan.mentions, plan.unit).group_by("transaction_id").agg(pl.max("run_date"))
        rows = because(
            new.join(dates, on="transaction_id"),
            'Transaction "{}" is cancelled by the run for {}.',
            "transaction_id",
            "run_date",
        )
        plan.skip(plan.with_same_record(rows.drop("run_date")))


def fail_misdirected_cancels(plan: TransactionPlan) -> None:
    """Fail a cancel that finds nothing, if this dataflow booked its id in another portfolio and never in this one."""
    is_stated = pl.col(IS_CANCEL) & pl.col(ID).is_not_null() & ~pl.col(FILE).is_in(plan.past.lingering)
    cancels, past = plan.pick([UNCHANGED], *plan.unit, where=is_stated), plan.past
    is_booking = among(cancels, "transaction_id") & ~pl.col(IS_CANCEL)
    booked = past.read(past.own(past.entries), STATED, plan.unit, is_booking) if cancels.height else None
    if booked is None:
        return
    rows = without(cancels, booked, plan.unit).join(_as_there(booked), on="transaction_id").unique(plan.unit)
    why = 'There is no transaction "{}" in {} to cancel. It was booked in {}.'
    plan.fail(because(rows, why, "transaction_id", PORTFOLIO_NAME, _THERE_NAME).select(*plan.unit, MESSAGE))


def _booked_elsewhere(plan: TransactionPlan, is_exact: bool) -> pl.DataFrame | None:
    """New rows, with where the book has them. Unless `is_exact`, the instrument or the date may differ."""
    past = plan.past
    entries = past.own(past.entries)
    if entries and is_exact:
        entries = past.own(past.on_days(days_of(plan.pick([NEW], "transaction_date").to_series())))
    if not entries:
        return None
    new = plan.pick([NEW], *plan.unit, "luid", "transaction_date", *HIDDEN_COLUMNS)
    stated = past.read(
        entries, STATED, [*plan.unit, "transaction_date"], among(new, "transaction_id") & ~pl.col(IS_CANCEL)
    )
    if stated is None:
        return None
    stated = stated.drop(FILE).join(new.select("transaction_id", FILE).unique(), on="transaction_id")
    stated = plan.unmentioned(stated).sort("run_date").unique(plan.unit, keep="last")
    booked = plan.read(plan.ctx.book, stated.lazy(), plan.entry).join(
        stated.select(*plan.unit, "run_date"), on=plan.unit
    )
    rows = new.join(_as_there(booked, "luid", "transaction_date", "run_date"), on="transaction_id", suffix=" there")
    has_day = pl.col("transaction_date").dt.date() == pl.col("transaction_date there").dt.date()
    has_instrument = pl.col("luid") == pl.col("luid there")
    return rows.filter(has_day & has_instrument if is_exact else has_day | has_instrument)


def _as_there(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return rows.select(*TRANSACTION_KEY, *columns).rename(dict(zip(PORTFOLIO_KEY, _THERE, strict=True)))


def _keys_there(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return rows.select(
        "transaction_id", *columns, scope=_THERE[0], code=_THERE[1], transaction_date="transaction_date there"
    )
