"""Takes the book's lock, and brings its journal up to date, so that a step can plan."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from airflow_rcf.connectors.lusid_client import Refusal
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.plans.counted import CountedPlan
from airflow_rcf.plans.holdings import HoldingPlan
from airflow_rcf.plans.instruments import InstrumentPlan
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.plans.past import Past
from airflow_rcf.plans.plan import Plan
from airflow_rcf.plans.quotes import QuotePlan
from airflow_rcf.plans.transactions import TransactionPlan
from airflow_rcf.records.columns import FILE
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.runs.entry import Entry, LoadedFile

log = logging.getLogger(__name__)
KEYED_PLANS: dict[str, type[KeyedPlan]] = {
    "instruments": InstrumentPlan,
    "transactions": TransactionPlan,
    "quotes": QuotePlan,
}
PLANS: dict[str, type[Plan]] = {**KEYED_PLANS, "holdings": HoldingPlan}


@contextmanager
def locked_journal(ctx: SinkContext) -> Iterator[list[Entry]]:
    """The journal's entries, while no other run can plan or write."""
    with ctx.journal.lock():
        entries = ctx.journal.read_entries()
        for entry in entries:
            if not (entry.is_done or ctx.options.is_dry):
                _settle(entry, ctx)
        yield entries


@contextmanager
def planning(ctx: SinkContext, entity: str, instrument_scopes: Sequence[str] = ()) -> Iterator[Past]:
    """What a sink needs to plan its records."""
    with locked_journal(ctx) as entries:
        entry = ctx.new_entry(entity)
        entry.files, entry.instrument_scopes = _files(ctx), list(instrument_scopes)
        yield Past(ctx.journal, entries, entry)


def _settle(entry: Entry, ctx: SinkContext) -> None:
    try:
        PLANS.get(entry.entity, CountedPlan).settle(ctx.book, ctx.journal, entry)
    except Refusal as refusal:  # this connection may not be allowed to read what another wrote
        log.warning("What %s left unfinished is taken as written: %s", entry.run, refusal)


def _files(ctx: SinkContext) -> list[LoadedFile]:
    sources = {source.number: source.name for source in ctx.upstream.sources}
    files = {number: file for number, file in ctx.input.files.items() if FILE_NUMBERS.step_of(number) in sources}
    ranks = pl.Series(FILE, list(files), pl.UInt32).to_frame().select(ctx.input.file_rank()).to_series()
    return [
        LoadedFile(
            number=number,
            source=sources[FILE_NUMBERS.step_of(number)],
            name=file.name,
            modified=file.modified,
            sha256=file.sha256,
            rank=rank,
        )
        for (number, file), rank in zip(files.items(), ranks, strict=True)
    ]
