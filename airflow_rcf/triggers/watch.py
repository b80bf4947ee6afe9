"""What a File trigger sees, and what it has seen before."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from airflow_rcf.connectors.files import Files
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.file_sources import FileSource, file_source, watched_steps
from airflow_rcf.runs.history import seen_deliveries
from airflow_rcf.settings.errors import Transient
from airflow_rcf.settings.secrets import redact, reveal
from airflow_rcf.settings.tokens import Tokens
from airflow_rcf.store.base import Store
from airflow_rcf.triggers.waiting import Listing, list_files

log = logging.getLogger(__name__)
_DAYS_LOOKED_BACK, _DATES_REMEMBERED = 7, 31


@dataclass(frozen=True)
class Delivery:
    file_date: date
    is_late: bool
    files: frozenset[str]
    """A checksum of each one's name, time and size."""

    @property
    def run_id(self) -> str:
        return f"file__{_checksum(' '.join(sorted(self.files)))}"


class FileWatcher:
    def __init__(self, dataflow: Dataflow, store: Store, today: date) -> None:
        self._dataflow, self._today = dataflow, today
        self._file = seen_deliveries(store, dataflow.id)
        self._seen = self._file.read_json(dict[date, frozenset[str]]) or {}
        if not self._seen:
            # The first look's date is kept, since what was due before it may have been loaded in some other way.
            self._seen[today] = frozenset()
            self._file.write_json(self._seen)

    def new_deliveries(self) -> list[Delivery]:
        """Those with a file that no earlier one had, oldest first."""
        seen = frozenset().union(*self._seen.values())
        try:
            return [delivery for delivery in self._deliveries() if delivery.files - seen][::-1]
        except Transient as error:
            log.info("The files could not be looked for. %s", redact(str(error)))
            return []

    def remember(self, delivery: Delivery) -> None:
        self._seen[delivery.file_date] = self._seen.get(delivery.file_date, frozenset()) | delivery.files
        self._file.write_json(dict(sorted(self._seen.items())[-_DATES_REMEMBERED:]))

    def _deliveries(self) -> Iterator[Delivery]:
        environment = self._dataflow.environment()
        opened: dict[tuple[int, str | None], Files] = {}
        with ExitStack() as stack:
            for day, sources in self._days():
                listings = []
                for at, source in enumerate(sources):
                    # One login serves every day, since a custodian's server may count them.
                    key = at, source.system.root_path
                    if key not in opened:
                        opened[key] = stack.enter_context(source.system.open(environment))
                    listings.append(list_files(opened[key], source))
                is_late = day < self._today
                awaited = _awaited(sources, listings)
                if not awaited:
                    entries = (entry for one in listings for entry in (*one.data, *one.markers))
                    facts = (f"{entry.path}|{entry.modified.timestamp()}|{entry.size}" for entry in entries)
                    yield Delivery(day, is_late, frozenset(map(_checksum, facts)))
                elif not is_late:
                    log.info("%s", awaited)

    def _days(self) -> Iterator[tuple[date, list[FileSource]]]:
        """Today, then each earlier day whose files all have names that cannot be today's."""
        sources = self._sources(self._today)
        yield self._today, sources
        todays = _patterns(sources)
        looked_for = [todays]
        for back in range(1, min(_DAYS_LOOKED_BACK, (self._today - min(self._seen)).days) + 1):
            day = self._today - timedelta(back)
            sources = self._sources(day)
            patterns = _patterns(sources)
            if patterns not in looked_for and not set(patterns) & set(todays):
                looked_for.append(patterns)
                yield day, sources

    def _sources(self, day: date) -> list[FileSource]:
        tokens = Tokens(self._dataflow.dates(datetime.now(UTC), file_date=day), reveal)
        return list(
            filter(None, (file_source(step.resolve_tokens(tokens)) for step in watched_steps(self._dataflow.steps)))
        )


def _patterns(sources: Iterable[FileSource]) -> list[tuple[int, str]]:
    """Markers count too: today's must not vouch for half of an earlier day's files."""
    paths = ((source.system.locate(source.path), source.system.marker_for(source.path)) for source in sources)
    return [(at, path) for at, own in enumerate(paths) for path in own if path]


def _awaited(sources: Sequence[FileSource], listings: Sequence[Listing]) -> str | None:
    """Nothing, once all that a run needs is there and has stopped changing."""
    for source, listing in zip(sources, listings, strict=True):
        if listing.awaited and not listing.is_optional:
            return listing.awaited
        for entry in (*listing.markers, *listing.data):
            if abs(datetime.now(UTC) - entry.modified).total_seconds() < source.system.settle_seconds:
                return redact(f"{entry.path} is still arriving.")
    return None


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
