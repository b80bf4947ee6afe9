"""Applies what the rules held, if the book is still as it was when they held it."""

from collections.abc import Sequence
from typing import NoReturn

import msgspec
import polars as pl

from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import BEFORE, CHANGES, HELD, PORTFOLIO_KEY, STATED, as_stated
from airflow_rcf.plans.frames import among, only, stacked, without
from airflow_rcf.plans.holdings import IS_SENT, IS_STATEMENT, LOTS, REPLACED, HoldingPlan
from airflow_rcf.plans.lots import HOLDING, INSTANT
from airflow_rcf.plans.opening import KEYED_PLANS, PLANS, locked_journal
from airflow_rcf.plans.past import Past, from_other_files
from airflow_rcf.plans.plan import Plan
from airflow_rcf.plans.statements import read_lots
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.journal import standing
from airflow_rcf.settings.errors import Stop


def approve(ctx: SinkContext) -> None:
    """Every plan is made and checked before any is applied, so a refusal writes nothing."""
    run, portfolio = ctx.options.approve, ctx.options.portfolio
    with locked_journal(ctx) as entries:
        latest = {entry.step: entry for entry in standing(entries) if entry.run == run and _is_current(entry, ctx)}
        plans = [plan for held in latest.values() if (plan := _plan(held, entries, ctx))]
        if not plans:
            raise Stop(f"Nothing of {run}{f' for {portfolio}' if portfolio else ''} is waiting for approval.")
        for plan in plans:
            plan.apply()


def _is_current(entry: Entry, ctx: SinkContext) -> bool:
    """Whether the run's report still rests on the entry. If the run was cleared, that is not what was looked at."""
    folder = RunFolder(ctx.folder.path.store, entry.run)
    receipt = folder.read_receipt(entry.step) if entry.attempt == folder.read_start().attempt else None
    return receipt is not None and bool(receipt.held)


def _plan(held: Entry, entries: list[Entry], ctx: SinkContext) -> Plan | None:
    now = ctx.new_entry(held.entity)
    now.dataflow, now.step, now.run_date, now.approves = held.dataflow, held.step, held.run_date, held.number
    now.files = [msgspec.structs.replace(file, has_holds=False) for file in held.files]
    now.instrument_scopes = held.instrument_scopes
    past = Past(ctx.journal, entries, now)
    return _holdings(held, past, ctx) if held.entity == "holdings" else _keyed(held, past, ctx)


def _waiting(held: Entry, tables: Sequence[str], past: Past, ctx: SinkContext) -> pl.DataFrame | None:
    """The held rows that are asked for, and that no other run has approved."""
    rows = ctx.journal.read([held], [HELD + table for table in tables])
    if rows is None:
        return None
    if portfolio := ctx.options.portfolio:
        rows = rows.filter(PORTFOLIO_NAME.eq(portfolio) if "code" in rows else False)
    unit = PLANS[held.entity].unit
    approvals = [entry for entry in past.earlier_runs if entry.approves == held.number]
    approved = ctx.journal.read(approvals, [*CHANGES, LOTS], unit)
    rows = rows if approved is None else without(rows, approved, unit)
    return rows if rows.height else None


def _keyed(held: Entry, past: Past, ctx: SinkContext) -> Plan | None:
    rows = _waiting(held, CHANGES, past, ctx)
    if rows is None:
        return None
    kind = KEYED_PLANS[held.entity]
    is_as_planned = kind.is_in_book(ctx.book, kind.reversed(rows), held)
    if past.retried:
        is_as_planned |= kind.is_in_book(ctx.book, rows, held)
    if not is_as_planned.all():
        _refuse(held, rows.filter(~is_as_planned))
    _refuse_if_restated(
        held, past.read(_since(held, past), STATED, kind.unit, among(rows, kind.telling)), rows, kind.unit, past
    )
    staged = Staged.of(as_stated(rows), ctx)
    staged.has_legs = held.has_legs
    return kind(ctx, past, staged, held.properties)


def _holdings(held: Entry, past: Past, ctx: SinkContext) -> Plan | None:
    lots = _waiting(held, [LOTS], past, ctx)
    if lots is None:
        return None
    _refuse_if_restated(held, read_lots(past, _since(held, past), lots), lots, INSTANT, past)
    # Where a feed zeroes only its own holdings, each statement is worked out from those around it.
    own = lots.filter(IS_STATEMENT, mode="Adjust")
    _refuse_if_restated(held, read_lots(past, past.own(_since(held, past)), own), own, PORTFOLIO_KEY, past)
    plan = HoldingPlan(ctx, past, Staged(ctx), held.properties)
    plan.add(as_stated(lots).drop(IS_SENT))
    instants = (plan.tables[LOTS].pick() if past.retried else lots).filter(IS_SENT)
    for tables, columns in (
        (CHANGES, [*HOLDING, "units", BEFORE + "units"]),
        ([REPLACED], [*HOLDING, "units", "cost"]),
    ):
        now = stacked(*(plan.tables[table].pick() for table in tables))
        then = stacked(now.clear(), _waiting(held, tables, past, ctx))
        different = only(stacked(without(now, then, columns), without(then, now, columns)), instants, INSTANT)
        if different.height:
            _refuse(held, different)
    return plan


def _since(held: Entry, past: Past) -> list[Entry]:
    return [entry for entry in past.entries if entry.number > held.number and entry.run != held.run]


def _refuse_if_restated(
    held: Entry, stated: pl.DataFrame | None, rows: pl.DataFrame, key: list[str], past: Past
) -> None:
    """A later file that restates something leaves the book as it is, and is still the last word on it."""
    stated = from_other_files(past, [held], stated)
    if stated is not None and (restated := only(rows, stated, key)).height:
        _refuse(held, restated)


def _refuse(held: Entry, rows: pl.DataFrame) -> NoReturn:
    place = f" of {rows.select(PORTFOLIO_NAME).item(0, 0)}" if "code" in rows else ""
    raise Stop(
        f"The {held.entity}{place} have changed, or been stated again, since {held.run} held its changes. "
        "Nothing was approved. Run it again, and approve that run."
    )
