"""Searches the journal for the changes to a portfolio, a transaction or an instrument."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from datetime import date, datetime
from pathlib import Path

import polars as pl
from msgspec import Struct

from airflow_rcf.books.model import IDENTIFIER
from airflow_rcf.books.opening import open_book
from airflow_rcf.books.reader import BookReader
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.columns import BEFORE, CHANGES
from airflow_rcf.plans.names import InstrumentNames
from airflow_rcf.plans.words import COMPARED_ENTITIES, Change, changes_in, instruments_in
from airflow_rcf.records.columns import FILE
from airflow_rcf.runs.entry import Entry, LoadedFile
from airflow_rcf.runs.journal import ENTRY, Journal
from airflow_rcf.runs.start import RunKind
from airflow_rcf.store.base import Store

_IDENTIFIER_TYPES = ("Isin", "Cusip", "Sedol", "Figi", "ClientInternal", "Ticker", "RIC")


class Event(Struct, kw_only=True, rename="camel"):
    at: datetime
    run: str
    run_kind: RunKind
    is_forced: bool
    user: str | None
    reason: str | None
    dataflow: str
    run_date: date
    source: str | None
    file: str | None
    sha256: str | None
    line: int | None
    change: Change
    sentence: str


def history_of(store: Store, local: Path | None, words: Sequence[str]) -> list[Event]:
    """The changes, to any of the store's books, that match every word. The oldest comes first."""
    events: list[Event] = []
    for journal in Journal.all(store):
        if entries := journal.read_entries():
            with closing(open_book(Environment(Path(), entries[-1].connection, local))) as book:
                events += search(journal, entries, book, words)
    return sorted(events, key=lambda event: event.at)


def search(journal: Journal, entries: Sequence[Entry], book: BookReader, words: Sequence[str]) -> list[Event]:
    scopes = list(dict.fromkeys(scope for entry in entries for scope in entry.instrument_scopes))
    luids = _luids(book, scopes, words)
    found: list[tuple[Entry, int | None, int | None, Change]] = []
    for entity in COMPARED_ENTITIES:
        matches = pl.all_horizontal(_matches(entity, word, luids[word]) for word in words)
        rows = journal.read((entry for entry in entries if entry.entity == entity), CHANGES, where=matches)
        if rows is not None:
            places = zip(rows.select(ENTRY, FILE, LINE).iter_rows(), changes_in(entity, rows), strict=True)
            found += [(entries[number - 1], file, line, change) for (number, file, line), change in places]
    found.sort(key=lambda one: one[0].number)
    names = InstrumentNames(book, scopes).of(instruments_in([one[-1] for one in found]))
    return [_event(entry, entry.file(file), line, change, names) for entry, file, line, change in found]


def _luids(book: BookReader, scopes: Sequence[str], words: Sequence[str]) -> dict[str, list[str]]:
    """The instruments that each word names."""
    luids, values = {word: [word] for word in words}, pl.Series(words)
    for scope in scopes:
        for type in _IDENTIFIER_TYPES:
            for word, luid in book.find_instruments(scope, type, values).select("value", "luid").iter_rows():
                luids[word].append(luid)
    return luids


def _matches(entity: str, word: str, luids: list[str]) -> pl.Expr:
    if entity == "quotes":
        return pl.col("instrument_id").is_in(luids)
    is_instrument = pl.any_horizontal(pl.selectors.by_name("luid", BEFORE + "luid", require_all=False).is_in(luids))
    if entity == "instruments":
        return is_instrument | pl.any_horizontal(pl.selectors.contains(IDENTIFIER) == word)
    scope, _, code = word.rpartition("/")
    is_portfolio = (pl.col("code") == code) & ((pl.col("scope") == scope) if scope else True)
    return is_portfolio | is_instrument | ((pl.col("transaction_id") == word) if entity == "transactions" else False)


def _event(entry: Entry, file: LoadedFile | None, line: int | None, change: Change, names: Mapping[str, str]) -> Event:
    kind = f"forced {entry.kind}" if entry.is_forced else entry.kind
    facts = [
        f"{entry.at:%Y-%m-%d %H:%M:%S} UTC {change.sentence(names)}.",
        f"{kind.capitalize()} {entry.run} for {entry.run_date}",
        f"by {entry.user}" if entry.user else "",
        f"from {file.name}{f':{line}' if line else ''}" if file else "",
        f'because "{entry.reason}"' if entry.reason else "",
        "" if entry.is_done else "(unfinished, so it may not be in the book)",
    ]
    return Event(
        at=entry.at,
        run=entry.run,
        run_kind=entry.kind,
        is_forced=entry.is_forced,
        user=entry.user,
        reason=entry.reason,
        dataflow=entry.dataflow,
        run_date=entry.run_date,
        source=file.source if file else None,
        file=file.name if file else None,
        sha256=file.sha256 if file else None,
        line=line,
        change=change,
        sentence=" ".join(filter(None, facts)),
    )
