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
    """Stop if an unrelated run has written for the date since."""
    run_date = run.start.dates.run_date
    last = run.history.last_write(run_date)
    if last is None or last.began <= mended.read_start().began or mended.key in last.runs:
        return
    if last.runs[0] not in _follow_ups(mended, _runs_since(mended)):
        raise Stop(
            f"{last.runs[0]} has written for {run_date} since {mended}, and a replay could undo that. "
            "Replay its failed records instead, or force this run."
        )


def _runs_since(mended: RunFolder) -> list[IndexEntry]:
    return RunIndex(mended.store).since(mended.dataflow_id, mended.read_start().began)


def _follow_ups(mended: RunFolder, newest_first: Sequence[IndexEntry]) -> set[str]:
    """The run's own replays, with any approval or undo of them."""
    found = set()
    for entry in reversed(newest_first):
        if entry.about == mended.key or (entry.kind != "replay" and entry.about in found):
            found.add(entry.run)
    return found
