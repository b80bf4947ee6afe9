"""What has happened since the run that a replay mends."""

import logging
from collections.abc import Sequence

from airflow_rcf.flows.run import Run
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.index import IndexEntry, RunIndex
from airflow_rcf.settings.errors import Stop

log = logging.getLogger(__name__)


def earlier_replays(mended: RunFolder) -> list[str]:
    """The text of each real replay of the run that has not been undone, oldest first."""
    texts, passed = [], set[str | None]()
    for entry in _runs_since(mended):
        if not entry.is_real or entry.run in passed:
            continue
        passed.add(entry.run)
        if entry.kind == "undo":
            passed.add(entry.about)
        elif entry.kind == "replay" and entry.about == mended.key:
            try:
                texts.append(RunFolder(mended.store, entry.run).read_start().options.replay)
            except Stop as error:
                log.warning("What %s mended is not carried over. %s", entry.run, error)
    return [text for text in reversed(texts) if text]


def refuse_stale_replay(run: Run, mended: RunFolder) -> None:
    if writer := _later_writer(run, mended):
        raise Stop(
            f"{writer} has written for {run.start.dates.run_date} since {mended}, and a replay could undo that. "
            "Replay its failed records instead, or force this run."
        )


def _later_writer(run: Run, mended: RunFolder) -> str | None:
    """A run that has written for the date since the mended one, and does not follow from it."""
    since, run_date = _runs_since(mended), run.start.dates.run_date
    harmless = _follow_ups(mended, since) | {entry.run for entry in since if not entry.is_real}
    last = run.history.last_write(run_date)
    if last is None or last.began <= mended.read_start().began:
        return None
    if mended.key not in last.runs and last.runs[0] not in harmless:
        return last.runs[0]
    # The last writer may hide one before it.
    for entry in since:
        is_same_load = (entry.run_date, entry.connection) == (run_date, run.environment.connection_id)
        if is_same_load and entry.run not in harmless and any(result.plan for result in entry.results):
            return entry.run
    return None


def _runs_since(mended: RunFolder) -> list[IndexEntry]:
    return RunIndex(mended.store).since(mended.dataflow_id, mended.read_start().began)


def _follow_ups(mended: RunFolder, newest_first: Sequence[IndexEntry]) -> set[str]:
    """The run's own replays, with any approval or undo of them."""
    found = set()
    for entry in reversed(newest_first):
        if entry.about == mended.key or (entry.kind != "replay" and entry.about in found):
            found.add(entry.run)
    return found
