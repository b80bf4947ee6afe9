"""What a run is allowed to start with, and how it is found again."""

from datetime import UTC, date, datetime, timedelta

import pytest
from harness import trades, trades_feed

from airflow_rcf.runs.index import RunIndex
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.find import find_run, find_target, latest_real_run
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.runtime.start import start_run
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop

FEED = trades_feed()


def start_as(workspace, run_id, definition=FEED):
    dataflow, day = load_dataflow(workspace.define(definition)), date(2026, 3, 2)
    return start_run(dataflow, workspace.store, run_id, Dates(day, day), Options(), workspace.book)


def test_tomorrow_is_the_last_run_date_that_is_allowed(workspace):
    today = datetime.now(UTC).date()
    assert workspace.start(FEED, run_date=str(today + timedelta(1))).start.dates.run_date > today
    with pytest.raises(Stop, match="later than tomorrow"):
        workspace.start(FEED, run_date=str(today + timedelta(3)), force=True)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"approve": "runs/feed/a", "undo": "runs/feed/a", "reason": "x"}, "approve and undo"),
        ({"replay": "x", "history": ["T1"]}, "replay and history"),
        ({"undo": "runs/feed/a", "reason": "\n"}, "needs a reason"),
        ({"portfolio": "Fund/GROWTH"}, "only for an approval"),
        ({"approve": "runs/feed/a", "portfolio": "GROWTH", "reason": "x"}, "SCOPE/CODE"),
        ({"undo": "runs/other/a", "reason": "x"}, "not a run of feed"),
        ({"undo": "runs/feed/a", "reason": "x"}, "has no run runs/feed/a"),
    ],
)
def test_a_request_that_makes_no_sense_stores_nothing(workspace, options, why):
    with pytest.raises(Stop, match=why):
        workspace.start(FEED, **options)
    assert workspace.store.keys("runs") == workspace.store.keys("index") == []


def test_clearing_a_run_erases_nothing_from_the_index(workspace):
    for rows in (trades(("T1", "one")), trades(("T1", 1))):
        workspace.put({"in.csv": rows})
        run_all(start_as(workspace, "monday"))
    second, first = RunIndex(workspace.store).entries("feed")
    assert [result.status for result in (*first.results, *second.results)] == ["Errored", "Completed"]
    assert second.results[0].plan["transactions"]["new"] == 1


@pytest.mark.parametrize("run_id", ["scheduled__2026-03-02T06:00:00+00:00", "x." * 100])
def test_a_run_is_found_by_its_id_its_folder_and_its_dataflow(workspace, run_id):
    folder = start_as(workspace, run_id).folder
    assert {find_run(workspace.store, name) for name in (None, "feed", run_id, folder.name, folder.key)} == {folder}


def test_an_id_that_two_dataflows_share_is_no_target(workspace):
    for name in ("feed", "other"):
        start_as(workspace, "monday", FEED | {"name": name})
    with pytest.raises(Stop, match='"runs/other/monday", "runs/feed/monday"'):
        find_target(workspace.store, "monday", is_undo=True)


def test_runs_from_before_the_index_are_found_beside_a_damaged_one(workspace):
    first, second = (workspace.run(FEED, trades(("T1", 1))).report.folder for _ in range(2))
    workspace.store.remove("index")
    workspace.store.write(f"{first}/start.json", b"{")
    assert find_run(workspace.store, second).key == second
    assert find_run(workspace.store).key in (first, second)


def test_latest_can_be_asked_as_of_an_earlier_moment(workspace):
    first, moment = workspace.start(FEED).folder, datetime.now(UTC)
    workspace.start(FEED)
    assert latest_real_run(workspace.store, "feed", is_undo=True, before=moment) == first


@pytest.fixture
def download(workspace):
    return workspace.failed_csv(workspace.run(FEED, trades(("A", "one"), ("B", "two"))))


def test_a_second_replay_of_one_download_does_not_fail_what_the_first_loaded(workspace, download):
    workspace.run(FEED, replay=download.replace(",one,", ",1,"))
    second = workspace.run(FEED, replay=download.replace(",two,", ",2,"))
    assert (second.status, second.failures, workspace.transactions) == ("Completed", {}, {"A": 1, "B": 2})


@pytest.mark.parametrize("is_dry", [True, False], ids=["dry", "undone"])
def test_a_replay_that_was_dry_or_undone_mends_nothing_for_the_next(workspace, download, is_dry):
    first = workspace.run(FEED, replay=download.replace(",one,", ",100,"), is_dry=is_dry)
    if not is_dry:
        assert workspace.run(FEED, undo=first.report.folder, reason="Mistyped").status == "Completed"
    second = workspace.run(FEED, replay=download.replace(",two,", ",2,"))
    assert (list(second.failures), workspace.transactions) == ([2], {"B": 2})


def test_a_download_is_stale_once_a_later_download_has_been_replayed(workspace, download):
    first = workspace.run(FEED, replay=download.replace(",one,", ",1,"))
    workspace.run(FEED, replay=workspace.failed_csv(first).replace(",two,", ",2,"))
    with pytest.raises(Stop, match="a replay could undo that"):
        workspace.start(FEED, replay=download.replace(",two,", ",3,"))


def test_a_refused_approval_does_not_make_a_stale_download_good_again(workspace):
    first = workspace.run(FEED, trades(("A", "one")))
    workspace.run(FEED, trades(("A", 5)))
    assert workspace.run(FEED, approve=first.report.folder, reason="Checked").report.is_refused
    with pytest.raises(Stop, match="a replay could undo that"):
        workspace.start(FEED, replay=workspace.failed_csv(first).replace(",one,", ",1,"))
