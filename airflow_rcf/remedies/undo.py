"""Puts back what a run changed, where the book still has it as the run left it."""

import polars as pl

from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import CHANGES, REVISED, STATED, UNCHANGED
from airflow_rcf.plans.counted import CountedPlan
from airflow_rcf.plans.frames import among, only, stacked, without
from airflow_rcf.plans.instruments import dated_properties
from airflow_rcf.plans.opening import KEYED_PLANS, PLANS, locked_journal
from airflow_rcf.plans.past import Past, from_other_files
from airflow_rcf.plans.plan import Plan
from airflow_rcf.plans.words import MOST_LISTED, changes_in, instruments_in
from airflow_rcf.remedies.adjustments import reverse_holdings
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import TABLE, standing
from airflow_rcf.settings.errors import Stop, plural, quoted


def undo(ctx: SinkContext) -> None:
    run = ctx.options.undo
    with locked_journal(ctx) as entries:
        attempt = ctx.new_entry("").attempt
        others = standing([entry for entry in entries if entry.attempt != attempt])
        own = [entry for entry in entries if entry.run == run]
        if not any(_has_changes(entry) for entry in own):
            raise Stop(_why_not(run, entries, own))
        is_applied = False
        for entry in reversed(own):
            later = [one for one in others if one.number > entry.number and one.run != run and not one.undoes]
            is_undone = all(one is not entry for one in others)
            is_applied |= _undo(entry, [one for one in later if one.entity == entry.entity], is_undone, entries, ctx)
        if not is_applied:
            raise Stop(f"{run} has been undone already.")


def _has_changes(entry: Entry) -> bool:
    """A Set at a new instant is a change to the book, even if every holding is as it was."""
    changes = [REVISED] if entry.entity == "instruments" else CHANGES
    return entry.entity in PLANS and (entry.has_sets or any(table in entry.tables for table in changes))


def _why_not(run: str | None, entries: list[Entry], own: list[Entry]) -> str:
    checksums = {file.sha256 for entry in own for file in entry.files if file.sha256}
    loads = (one for one in standing(entries) if _has_changes(one) and checksums & {file.sha256 for file in one.files})
    hint = next((f" Its file was loaded by {one.run}." for one in loads), "")
    return f"The journal has no change by {run} that can be undone.{hint}"


def _undo(entry: Entry, later: list[Entry], is_undone: bool, entries: list[Entry], ctx: SinkContext) -> bool:
    """Gives whether it did anything. What one undo had to leave, a second may be able to put back."""
    if entry.entity not in PLANS:
        ctx.attention(f"The {entry.entity} that {entry.run} wrote were left: the journal lacks what they replaced.")
        return False
    now = ctx.new_entry(entry.entity)
    now.dataflow, now.step, now.undoes = entry.dataflow, f"undo of entry {entry.number}", [entry.number]
    now.instrument_scopes = entry.instrument_scopes
    past = Past(ctx.journal, entries, now)
    plan, left = (reverse_holdings if entry.entity == "holdings" else _reverse)(entry, later, past, ctx)
    if is_undone and plan.is_empty:
        return False
    plan.apply()
    if left is not None and left.height:
        changes = list(changes_in(entry.entity, left.head(MOST_LISTED)))
        names = plan.names.of(instruments_in(changes))
        sentences = [change.sentence(names) for change in changes]
        ctx.changed(entry.entity, {}, [f"left: {sentence}" for sentence in sentences])
        ctx.attention(
            f"The undo left {plural(left.height, 'change')} to {entry.entity} that others have written over or "
            f"stated again. The first is: {sentences[0]}."
        )
    return True


def _reverse(entry: Entry, later: list[Entry], past: Past, ctx: SinkContext) -> tuple[Plan, pl.DataFrame | None]:
    """The plan, and the changes that it leaves. New instruments stay, since anything may refer to them by now."""
    kind = KEYED_PLANS[entry.entity]
    rows = ctx.journal.read([entry], [REVISED] if entry.entity == "instruments" else CHANGES)
    if rows is None:
        return CountedPlan.of_nothing(ctx, past), None
    if dated := dated_properties(rows):
        ctx.attention(f"The undo left {quoted(dated)}, since it is not known what that was at each date.")
    is_restored = kind.is_in_book(ctx.book, kind.reversed(rows), entry)
    is_as_left = kind.is_in_book(ctx.book, kind.as_left(rows), entry)
    stated = past.read(later, STATED, kind.unit, among(rows, kind.telling))
    restated = (
        rows.clear()
        if stated is None
        else stacked(from_other_files(past, [entry], stated), stated.filter(pl.col(TABLE) != UNCHANGED))
    )
    left = stacked(rows.filter(~is_as_left & ~is_restored), only(rows.filter(is_as_left), restated, kind.unit))
    reversed_rows = kind.reversed(without(rows.filter(is_as_left & ~is_restored), left, kind.unit))
    properties = entry.properties if entry.entity == "instruments" else ()
    return kind(ctx, past, Staged.of(reversed_rows, ctx), properties), left
