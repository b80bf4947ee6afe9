import json

import pytest
from fixtures._servers import free_port
from harness import csv, find_instruments, find_portfolios, load_trades, pipeline, processor, read, trades, write

REMOTE = read(sourceType="Sftp", connectionId="custodian")
TRADES = pipeline(REMOTE, find_portfolios(), find_instruments(), load_trades(cutLabel="Close"))


@pytest.fixture
def check(desk, rcf, tmp_path):
    def call(definition, text):
        (sample := tmp_path / "sample.csv").write_text(text)
        return rcf("check", desk.define(definition), "--sample", sample)

    return call


def test_a_sample_needs_no_book_and_no_connection(check):
    said = check(TRADES, trades(("A", 1, "ANY", "XS1")))
    assert said.status == 0
    assert "Read 1 record, of which 0 failed." in said.out


def test_a_sample_shows_values_that_a_sink_would_refuse(check, tmp_path):
    said = check(TRADES, trades(("A", 1), ("B", '"1,234"')))
    assert said.status == 1
    assert f'{tmp_path}/sample.csv:3: Qty "1,234" depends on the decimal separator' in said.out


def test_a_sample_shows_a_missing_column(check):
    said = check(TRADES, trades(("A", 1)).replace("Qty", "Qtty"))
    assert said.status == 1
    assert 'there is no column "Qty". The nearest are "Qtty"' in said.out


def test_a_field_that_is_looked_up_is_not_held_against_the_sample(check):
    stamped = pipeline(
        REMOTE, find_portfolios(), find_instruments(stampFields="Name"), load_trades(sourceSource="Name")
    )
    said = check(stamped, trades(("A", 1)))
    assert said.status == 0
    assert "1 record could not be followed to the end" in said.out


def test_a_sample_is_not_exported(check, tmp_path):
    export = write(destination={"type": "Local", "path": str(tmp_path / "out.json")})
    assert check(pipeline(REMOTE, export), csv("A,B", (1, 2))).status == 0
    assert not (tmp_path / "out.json").exists()


def test_with_two_sources_a_sample_names_its_own(desk, rcf, check, tmp_path):
    sources = (processor("Ingest", writes=name, sourceType="Drive", path="/in.csv") for name in "ab")
    two = pipeline(*sources, processor("Merge", reads=["a", "b"]), write())
    assert "Say which source" in check(two, csv("A,B", (1, 2))).err
    assert "Read 1 record" in rcf("check", desk.define(two), "--sample", f"Ingest-2={tmp_path}/sample.csv").out


def test_each_connection_is_tried(desk, rcf, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_LUSID_DEFAULT", json.dumps({"conn_type": "rcf_local", "host": str(desk.book)}))
    said = rcf("check", desk.define(TRADES), "--connections")
    assert said.status == 1
    assert 'The book\'s connection "lusid_default": ok' in said.out
    assert 'of Ingest-1: FAILED. There is no Airflow connection "custodian"' in said.out
    local = pipeline(read(), find_portfolios(), find_instruments(), load_trades())
    assert rcf("check", desk.define(local), "--connections").status == 0


def test_a_missing_secret_is_a_missing_connection(desk, rcf):
    said = rcf("check", desk.define(pipeline(read("/{{SECRET:vault}}.csv"), write())), "--connections")
    assert 'The secrets of Ingest-1: FAILED. There is no Airflow connection "vault"' in said.out


def test_each_mail_s_server_is_tried_and_is_sent_nothing(desk, rcf, smtp):
    letter = processor("Notification", connectionId="down")
    definition = pipeline(read(), letter, write(), mailTo="check@example.test")
    with smtp.variant("down", port=free_port()):
        said = rcf("check", desk.define(definition), "--connections", "--local", desk.book)
    assert (said.status, smtp.sent_to("check@example.test")) == (1, [])
    assert "The mail about a failure: ok" in said.out
    assert "The mail of load.Notification-1: FAILED. The mail server 127.0.0.1" in said.out


def test_having_nobody_to_mail_is_said_and_is_no_fault(desk, rcf):
    said = rcf("check", desk.define(pipeline(read(), write())), "--connections", "--local", desk.book)
    assert said.status == 0
    assert "The mail about a failure: not set up. It has no recipient." in said.out
