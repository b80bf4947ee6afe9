import json

import pytest
from fixtures._servers import free_port
from harness import csv, find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades, write

REMOTE = read(sourceType="Sftp", connectionId="custodian")
TRADES = pipeline(REMOTE, find_portfolios(), find_instruments(), load_trades(cutLabel="Close"))


@pytest.fixture
def check(workspace, rcf, tmp_path):
    def call(definition, text):
        (sample := tmp_path / "sample.csv").write_text(text)
        return rcf("check", workspace.define(definition), "--sample", sample)

    return call


def test_a_sample_needs_no_book_and_no_connection(check):
    printed = check(TRADES, trades(("A", 1, "ANY", "XS1")))
    assert printed.status == 0
    assert "Read 1 record, of which 0 failed." in printed.out


def test_a_sample_shows_values_that_a_sink_would_refuse(check, tmp_path):
    printed = check(TRADES, trades(("A", 1), ("B", '"1,234"')))
    assert printed.status == 1
    assert f'{tmp_path}/sample.csv:3: Qty "1,234" depends on the decimal separator' in printed.out


def test_a_sample_shows_a_missing_column(check):
    printed = check(TRADES, trades(("A", 1)).replace("Qty", "Qtty"))
    assert printed.status == 1
    assert 'there is no column "Qty". The nearest are "Qtty"' in printed.out


def test_a_field_that_is_looked_up_is_not_held_against_the_sample(check):
    stamped = pipeline(
        REMOTE, find_portfolios(), find_instruments(stampFields="Name"), load_trades(sourceSource="Name")
    )
    printed = check(stamped, trades(("A", 1)))
    assert printed.status == 0
    assert "1 record could not be followed to the end" in printed.out


def test_a_sample_is_not_exported(check, tmp_path):
    export = write(destination={"type": "Local", "path": str(tmp_path / "out.json")})
    assert check(pipeline(REMOTE, export), csv("A,B", (1, 2))).status == 0
    assert not (tmp_path / "out.json").exists()


def test_with_two_sources_a_sample_names_its_own(workspace, rcf, check, tmp_path):
    sources = (processor("Ingest", writes=name, sourceType="Drive", path="/in.csv") for name in "ab")
    two = pipeline(*sources, processor("Merge", reads=["a", "b"]), write())
    assert "Say which source" in check(two, csv("A,B", (1, 2))).err
    assert "Read 1 record" in rcf("check", workspace.define(two), "--sample", f"Ingest-2={tmp_path}/sample.csv").out


def test_each_connection_is_tried(workspace, rcf, monkeypatch):
    monkeypatch.setenv(
        "AIRFLOW_CONN_LUSID_DEFAULT", json.dumps({"conn_type": "rcf_local", "host": str(workspace.book)})
    )
    printed = rcf("check", workspace.define(TRADES), "--connections")
    assert printed.status == 1
    assert 'The book\'s connection "lusid_default": ok' in printed.out
    assert 'of Ingest-1: FAILED. There is no Airflow connection "custodian"' in printed.out
    local = pipeline(read(), find_portfolios(), find_instruments(), load_trades())
    assert rcf("check", workspace.define(local), "--connections").status == 0


def test_a_missing_secret_is_a_missing_connection(workspace, rcf):
    printed = rcf("check", workspace.define(pipeline(read("/{{SECRET:vault}}.csv"), write())), "--connections")
    assert 'The secrets of Ingest-1: FAILED. There is no Airflow connection "vault"' in printed.out


def test_each_mail_s_server_is_tried_and_is_sent_nothing(workspace, rcf, smtp):
    mail = processor("Notification", connectionId="down")
    definition = pipeline(read(), mail, write(), mailTo="check@example.test")
    with smtp.variant("down", port=free_port()):
        printed = rcf("check", workspace.define(definition), "--connections", "--local", workspace.book)
    assert (printed.status, smtp.sent_to("check@example.test")) == (1, [])
    assert "The mail about a failure: ok" in printed.out
    assert "The mail of load.Notification-1: FAILED. The mail server 127.0.0.1" in printed.out


def test_having_nobody_to_mail_is_said_and_is_no_fault(workspace, rcf):
    printed = rcf("check", workspace.define(pipeline(read(), write())), "--connections", "--local", workspace.book)
    assert printed.status == 0
    assert "The mail about a failure: not set up. It has no recipient." in printed.out
