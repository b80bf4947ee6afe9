"""The book is held to a simulated world, on good days and bad. docs/simulated-year.md has the method."""

import os
import shutil
from itertools import count

import pytest
from faults.worker import worker
from year.desk import Desk
from year.feeds import FEEDS
from year.seasons import Score, Season, ordinary
from year.turn import Turn, Verdict, judge
from year.world import World

DAYS, MISHAPS = int(os.environ.get("RCF_DAYS", "5")), int(os.environ.get("RCF_MISHAPS", "12"))
SEED = os.environ.get("RCF_YEAR_SEED", "0")
_DAYS_A_SEASON = 65


def test_ordinary_days_are_quiet_and_right(tmp_path, capsys):
    desk, world = Desk(tmp_path), World(SEED, DAYS)
    for today in range(DAYS):
        for feed in FEEDS:
            ordinary(Turn(desk, world, feed, today, chance=None))
    assert desk.read() == {feed: world.truth(feed, DAYS) for feed in FEEDS}
    rows = [(day, row) for day in world.days for row in day.trades]
    later = [row.status for day, row in rows if not row.at.startswith(str(day.date))]
    with capsys.disabled():
        changes = f"{later.count('Live')} amendments and {later.count('Cancelled')} cancels"
        print(f"\n{DAYS} ordinary days: {len(rows) - len(later)} trades, {changes}")


def test_no_mishap_leaves_a_wrong_book_in_silence(tmp_path, capsys):
    score = Score()
    with worker() as attempt:
        for _ in _turns(tmp_path, attempt, score):
            if score.total(is_counted=True).total() >= MISHAPS:
                break
    assert set(score.total(is_counted=True)) == {Verdict.RIGHT, Verdict.STOPPED}
    with capsys.disabled():
        print(f"\n{score}")


def _turns(folder, attempt, score):
    for number in count():
        yield from Season(folder / "season", attempt, f"{SEED} {number}", _DAYS_A_SEASON, score).turns()
        shutil.rmtree(folder / "season")


@pytest.mark.parametrize(
    ("after", "is_loud", "verdict"),
    [
        ({"kept": 1, "amended": 3, "new": 4}, False, Verdict.RIGHT),
        ({"kept": 1, "amended": 2, "new": 4}, True, Verdict.STOPPED),
        ({"kept": 1, "amended": 2, "new": 4}, False, Verdict.SILENT),
        ({"kept": 1, "amended": 9, "new": 4}, True, Verdict.NOTICED),
        ({"amended": 3, "new": 4}, True, Verdict.NOTICED),
        ({"kept": 1, "amended": 3, "new": 4, "false": 5}, True, Verdict.NOTICED),
    ],
)
def test_the_judge_tells_a_late_book_from_a_wrong_one(after, is_loud, verdict):
    assert judge({"kept": 1, "amended": 2}, after, {"kept": 1, "amended": 3, "new": 4}, is_loud) == verdict
