"""Files from Drive, SFTP and an API."""

import json
import os
from base64 import b64encode
from pathlib import Path

import pytest
from harness import APPLE, BP

COPY = "acme/2026-03-02/positions.csv"


@pytest.fixture
def outbox(tmp_path):
    """Puts long-finished files in a folder of the SFTP server."""
    (folder := tmp_path / "outbox").mkdir()

    def put(name, text):
        (folder / name).write_text(text)
        os.utime(folder / name, (1_700_000_000 + len(list(folder.iterdir())),) * 2)

    put.keys = {"SftpServer": 2, "SftpSourceFolder": str(folder)}
    return put


def test_a_dag_waits_for_the_marker_then_fetches_renames_and_loads(feed, sftp, outbox, run_dag, monkeypatch):
    from airflow_rcf.connectors.files import Files

    outbox("POS_1.csv", feed.rows(("G", APPLE, 1)))
    whole, match, looks = feed.rows(("G", APPLE, 1), ("G", BP, 2)), Files.match, []

    def deliver_after_the_first_look(files, pattern):
        found = match(files, pattern)
        if not looks:
            outbox("POS_1.csv", whole)
            outbox("POS_1.cntl", "")
        looks.append((pattern.rpartition("/")[2], bool(found)))
        return found

    monkeypatch.setattr(Files, "match", deliver_after_the_first_look)
    names = {"FileNameMask": "POS_*.csv", "FileAvailabilityMarker": "POS_*.cntl", "RenameAs": "positions.csv"}
    spec = feed.spec("Holdings", **outbox.keys, **names, DriveSubfolder="in")
    flows = Path(os.environ["AIRFLOW_HOME"], "dags/flows")
    ran = run_dag(feed.define(spec, folder=flows, sftpConnections=["-", sftp.id], pollSeconds=10), run_date=None)
    assert (ran.state, looks[:2]) == ("success", [("POS_*.cntl", False), ("POS_*.cntl", True)])
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2}
    assert (feed.workspace.drive / "acme/in/positions.csv").read_text() == whole


def test_a_copy_left_in_drive_is_never_loaded(feed, sftp, outbox):
    stale = {name: feed.rows(("G", BP, 9)) for name in (COPY, "acme/2026-03-02/POS_20260302_0.csv")}
    details = {"sftpConnections": ["unused", sftp.id]}
    for keys in ({"RenameAs": "positions.csv"}, {}):
        outcome = feed.run(feed.spec("Holdings", **outbox.keys, **keys), files=stale, details=details)
        assert (outcome.status, feed.workspace.holdings) == ("Errored", {})
    outbox("POS_20260302_1.csv", rows := feed.rows(("G", APPLE, 1)))
    feed.run(feed.spec("Holdings", **outbox.keys), details=details)
    assert (feed.workspace.holdings, (feed.workspace.drive / feed.file).read_text()) == ({("GROWTH", APPLE): 1}, rows)


def test_a_spec_with_no_imports_is_only_fetched(feed, sftp, outbox):
    outbox("POS_20260302_1.csv", "not a table")
    spec = feed.spec(**outbox.keys, RenameAs="positions.csv", MappingFile="")
    outcome = feed.run(spec, details={"sftpConnections": ["unused", sftp.id]})
    assert (outcome.status, outcome.counts, (feed.workspace.drive / COPY).read_text()) == (
        "Completed",
        {},
        "not a table",
    )


def test_renaming_several_files_needs_a_choice(feed):
    files = {feed.file: feed.rows(("G", APPLE, 1)), feed.file.replace("_1.", "_2."): feed.rows(("G", BP, 2))}
    outcome = feed.run(feed.spec("Holdings", RenameAs="positions.csv"), files=files)
    assert (outcome.status, feed.workspace.holdings) == ("Errored", {})
    assert "POS_20260302_2.csv" in outcome.messages
    feed.run(feed.spec("Holdings", RenameAs="positions.csv", OnMultipleFiles="Latest"))
    assert (feed.workspace.holdings, (feed.workspace.drive / COPY).read_text()) == (
        {("GROWTH", BP): 2},
        feed.rows(("G", BP, 2)),
    )
    feed.run(feed.spec("Holdings", RenameAs="positions.csv", OnMultipleFiles="All"))
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2}


def test_a_rerun_does_not_read_its_own_copy(feed):
    spec = feed.spec("Holdings", FileNameMask="*.csv", RenameAs="positions.csv")
    feed.run(spec, files=feed.rows(("G", APPLE, 1)))
    assert feed.run(spec).counts == {"loaded": 1}


def test_yesterdays_file_on_the_server_is_not_todays(feed, sftp, outbox):
    outbox("POS.csv", feed.rows(("G", APPLE, 1)))
    spec = feed.spec("Holdings", **outbox.keys, FileNameMask="POS.csv")
    mapping, details = feed.mapping(holdings={"EffectiveDateSourceName": ""}), {"sftpConnections": ["-", sftp.id]}
    assert feed.run(spec, mapping, details=details).status == "Completed"
    assert "already loaded for 2026-03-02" in feed.run(spec, mapping, details=details, run_date="2026-03-03").messages


@pytest.mark.parametrize("path", ["/report", "report?name=book.ppr"])
def test_a_report_from_the_api_is_loaded_and_kept(feed, http_api, monkeypatch, path):
    login = {"conn_type": "http", "host": f"{http_api.url}/rest", "login": "ops", "password": "not-logged"}
    monkeypatch.setenv("AIRFLOW_CONN_ENFUSION", json.dumps(login))
    http_api.answer = lambda request: feed.rows(("G", APPLE, 1)).encode()
    keys = {"ApiRetrievalType": "Enfusion", "ReportPath": path, "ReportFilter": "&valueDate=COBDATE:MM/dd/yyyy"}
    feed.run(feed.spec("Holdings", **keys), details={"apiConnection": "enfusion"})
    (request,) = http_api.requests
    assert (request.path, request.query["valueDate"], len(request.query)) == (
        "/rest/report",
        "03/02/2026",
        1 + ("?" in path),
    )
    assert request.headers["Authorization"] == f"Basic {b64encode(b'ops:not-logged').decode()}"
    assert feed.workspace.holdings == {("GROWTH", APPLE): 1}
    assert (feed.workspace.drive / "acme/2026-03-02/POS_20260302_.csv").exists()


def test_a_file_in_drive_with_no_imports_is_still_renamed(feed):
    outcome = feed.run(feed.spec(RenameAs="positions.csv"), files="anything")
    assert (outcome.status, (feed.workspace.drive / COPY).read_text()) == ("Completed", "anything")
