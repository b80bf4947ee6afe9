"""Which rules judge each kind of plan, and what becomes of the changes that they object to."""

from collections.abc import Sequence

import polars as pl

from airflow_rcf.books.model import MESSAGE
from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.plans.columns import CHANGES, PORTFOLIO_KEY
from airflow_rcf.plans.frames import only, stacked
from airflow_rcf.plans.holdings import IS_SENT, LOTS, PORTFOLIO, HoldingPlan
from airflow_rcf.plans.instruments import InstrumentPlan
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.plans.lots import INSTANT
from airflow_rcf.plans.quotes import QuotePlan
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE
from airflow_rcf.rules.amendments import erased_value, reused_id, reused_id_between_files
from airflow_rcf.rules.copies import stale_copy, stale_statement, tell_of_copies, tell_of_overruled_rows
from airflow_rcf.rules.dropped_legs import cancel_dropped_legs
from airflow_rcf.rules.holding_back import report_held
from airflow_rcf.rules.moved_trades import fail_misdirected_cancels, move_trades, moved_trade
from airflow_rcf.rules.policies import HoldingPolicy, QuotePolicy, TransactionPolicy
from airflow_rcf.rules.price_moves import price_move
from airflow_rcf.rules.resent_adjustments import resent_adjustments, take_back_dropped
from airflow_rcf.rules.resent_transactions import cancel_dropped_transactions, resent_transactions
from airflow_rcf.rules.rule import Rule, findings
from airflow_rcf.rules.same_day_trades import holdings_before_trades, trade_after_holdings
from airflow_rcf.rules.statement_shapes import repeated_rows, stray_date
from airflow_rcf.rules.superseded import skip_superseded, skip_superseded_holdings
from airflow_rcf.rules.undated_files import IS_UNDATED
from airflow_rcf.rules.unsettled_files import still_held, undone_file
from airflow_rcf.rules.zeroing import (
    empty_source,
    left_out_row,
    mass_zeroing,
    shared_holding,
    silent_source,
    unknown_account,
)
from airflow_rcf.settings.errors import plural

HOLDING_RULES = (
    mass_zeroing,
    left_out_row,
    unknown_account,
    silent_source,
    empty_source,
    shared_holding,
    stray_date,
    repeated_rows,
    holdings_before_trades,
    resent_adjustments,
    stale_statement,
    undone_file,
)
TRANSACTION_RULES = (
    moved_trade,
    reused_id,
    reused_id_between_files,
    erased_value,
    trade_after_holdings,
    resent_transactions,
    stale_copy,
    undone_file,
)
QUOTE_RULES = (price_move, stale_copy, undone_file)
INSTRUMENT_RULES = (stale_copy, undone_file)


def review_transactions(plan: TransactionPlan, policy: TransactionPolicy) -> None:
    tell_of_overruled_rows(plan)
    if policy.ids_unique_in != "Portfolio" and not plan.ctx.options.force:
        fail_misdirected_cancels(plan)
    if policy.ids_unique_in == "Dataflow":
        move_trades(plan)
    cancel_dropped_legs(plan)
    if policy.on_resend != "Keep":
        cancel_dropped_transactions(plan)
    _review(plan, TRANSACTION_RULES, policy)


def review_quotes(plan: QuotePlan, policy: QuotePolicy) -> None:
    if policy.max_move_percent != "Off":
        tell_of_copies(plan, plan.staged.rows.ever(FILE, "quote_type").filter(quote_type="Price")[FILE].unique())
    _review(plan, QUOTE_RULES, policy)


def review_instruments(plan: InstrumentPlan) -> None:
    """Where the records go on to be trades or holdings, the rules for those judge the file."""
    _review(plan, () if plan.ctx.needed_ports else INSTRUMENT_RULES, None)


def review_holdings(plan: HoldingPlan, policy: HoldingPolicy) -> None:
    """A portfolio is held as a whole."""
    lots = plan.tables[LOTS]
    tell_of_copies(plan, lots.pick(~pl.col(IS_UNDATED), FILE)[FILE].unique())
    if policy.mode == "Adjust" and policy.on_resend != "Keep":
        take_back_dropped(plan)
    if not plan.ctx.options.force:
        skip_superseded_holdings(plan)
        if (held := still_held(plan)) is not None:
            copies = [file.number for file in plan.entry.files if plan.past.loads_of(file)]
            plan.skip(only(held, _stated_only_by(plan, copies), INSTANT))
    found = _objections(plan, policy)
    while found and (old := only(stacked(*found), _stated_only_by(plan, plan.past.lingering), INSTANT)).height:
        plan.skip(old.unique(INSTANT))
        found = _objections(plan, policy)
    if not found:
        return
    firsts = stacked(*(rows.unique(PORTFOLIO_KEY, keep="first") for rows in found))
    reasons = firsts.group_by(PORTFOLIO_KEY).agg(reason=pl.col(MESSAGE).str.join(". Also, ")).sort(PORTFOLIO_KEY)
    report_held(reasons.select(PORTFOLIO_NAME.alias(PORTFOLIO), "reason"), plan.ctx)
    plan.hold(reasons.select(*PORTFOLIO_KEY, pl.lit(None, pl.String).alias(MESSAGE)))


def _objections(plan: HoldingPlan, policy: HoldingPolicy) -> list[pl.DataFrame]:
    """What each rule finds in the instants that are to be sent."""
    sent = plan.tables[LOTS].pick(pl.col(IS_SENT), *INSTANT).unique()
    found = (only(rows, sent, INSTANT) for rows in findings(HOLDING_RULES, plan, policy)) if sent.height else ()
    return [rows for rows in found if rows.height]


def _stated_only_by(plan: HoldingPlan, numbers: list[int]) -> pl.DataFrame:
    """The instants that are to be sent, and that only these files state."""
    files = plan.tables[LOTS].pick(pl.col(IS_SENT), *INSTANT, FILE).drop_nulls().unique()
    return files.filter(pl.col(FILE).is_in(numbers).all().over(INSTANT))


def _review(plan: KeyedPlan, rules: Sequence[Rule], policy: object) -> None:
    """A row is held with the others that were made from its record."""
    if not plan.ctx.options.force:
        skip_superseded(plan)
        if (held := still_held(plan)) is not None:
            plan.skip(plan.with_same_record(held))
    found = findings(rules, plan, policy)
    if not found:
        return
    unit, lingers = plan.unit, pl.col(FILE).is_in(plan.past.lingering).fill_null(False)
    old, fresh = (plan.pick(CHANGES, *unit, where=where) for where in (lingers, ~lingers))
    keys = (
        stacked(*found)
        .unique(maintain_order=True)
        .group_by(unit, maintain_order=True)
        .agg((pl.col(MESSAGE).str.strip_suffix(".") + ".").str.join(" "))
    )
    plan.skip(plan.with_same_record(only(keys, old, unit)))
    plan.hold(plan.with_same_record(only(keys, fresh, unit)))
    for rows in (only(rows, fresh, unit).unique(unit, maintain_order=True) for rows in found):
        if rows.height:
            why = rows[MESSAGE][0].removesuffix(".")
            plan.ctx.error(f"{plural(rows.height, 'change')} to {plan.entry.entity} held: {why}.")
