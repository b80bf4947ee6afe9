"""Each system through a DAG, with its line cut part way through the transfer."""

import json
import random
from shutil import copyfile
from types import SimpleNamespace

import pytest
from harness import csv, pipeline, processor, read, write

from airflow_rcf.connectors.local import Folder

NOISE = random.Random(4)
ROWS = [{"Id": str(number), "Note": NOISE.randbytes(50).hex()} for number in range(3000)]
FILE = csv("Id,Note", *(row.values() for row in ROWS))
PART_WAY = 100_000


@pytest.fixture
def through_dag(run_dag, workspace):
    """Runs the processors with one retry each, and gives the tries that each took and the `out.json` written."""

    def through_dag(*processors, state="success"):
        ran = run_dag(pipeline(*processors, maxTaskRetries=1))
        assert ran.state == state, ran.outcome.messages
        tries = [ran.tasks[step.key].try_number for step in ran.outcome.report.steps]
        return SimpleNamespace(
            tries=tries, rows=workspace.exported() if (workspace.drive / "out.json").exists() else None
        )

    return through_dag


def source(kind, server, path=None, **config):
    return read(path, sourceType=kind, connectionId=server.id, **config)


def test_sftp_is_read_and_written(sftp, through_dag, workspace):
    workspace.put({"remote/a_20260302.csv": FILE, "remote/done": ""})
    remote = {"rootPath": f"{workspace.drive}/remote"}
    with sftp.flaky(PART_WAY) as reading, sftp.flaky(PART_WAY) as writing:
        ran = through_dag(
            source("Sftp", reading, "*_COBDATE:yyyyMMdd.csv", fileAvailabilityMarker="done", **remote),
            write(destination={"type": "Sftp", "connectionId": writing.id, "path": "sent/b.json", **remote}),
        )
    # One login for each try, and one for the sensor that waits for the marker.
    assert (ran.tries, reading.lines, writing.lines) == ([2, 2], 3, 2)
    assert workspace.exported("remote/sent/b.json") == ROWS


def test_a_wrong_login_is_not_retried(sftp, through_dag):
    with sftp.variant("stranger", extra={"host_key": None}) as id:
        ran = through_dag(read("*.csv", sourceType="Sftp", connectionId=id), state="failed")
    assert ran.tries == [1]


def test_s3_is_read_and_written(s3, through_dag):
    s3.client.put_object(Bucket=(bucket := s3.new_bucket()), Key="in/a.csv", Body=FILE.encode())
    with s3.flaky(PART_WAY) as reading, s3.flaky(PART_WAY) as writing:
        destination = {"type": "S3", "connectionId": writing.id, "path": f"s3://{bucket}/b.json"}
        ran = through_dag(source("S3", reading, "in/*.csv", bucket=bucket), write(destination=destination))
    assert (ran.tries[0], reading.cuts, writing.cuts) == (2, 1, 1)
    assert json.loads(s3.contents(bucket)["b.json"]) == ROWS


def test_a_local_folder_is_read_and_written(through_dag, workspace, monkeypatch):
    seen = []

    def copy_to_a_disk_that_is_full_at_first(source, to):
        if to.parent == workspace.drive:
            seen.append([path.name for path in workspace.drive.iterdir()])
            if len(seen) == 1:
                to.write_text("[{")
                raise OSError(28, "No space left on device")
        copyfile(source, to)

    monkeypatch.setattr("shutil.copyfile", copy_to_a_disk_that_is_full_at_first)
    workspace.put({"a.csv": FILE})
    destination = {"type": "Local", "path": f"{workspace.drive}/out.json"}
    ran = through_dag(read(f"{workspace.drive}/*.csv", sourceType="Local"), write(destination=destination))
    assert (ran.tries, ran.rows, seen) == ([1, 2], ROWS, [["a.csv"], ["a.csv"]])


def test_an_api_is_paged(http_api, through_dag):
    http_api.answer = lambda request: {"data": ROWS[int(request.query["offset"]) :][:500]}
    with http_api.flaky(PART_WAY) as relay:
        paging = {"pagination": {"type": "Offset"}, "maxRetries": 0}
        ran = through_dag(source("Api", relay, "/v1", parserType="Json", recordPath="data", **paging), write())
    assert (ran.tries, ran.rows) == ([2, 1], ROWS)


def test_postgres_is_streamed(postgres, through_dag):
    query = "SELECT n, n * 0.01 AS amount, @runDate AS day FROM generate_series(1, 10000) n"
    with postgres.flaky(PART_WAY) as relay:
        ran = through_dag(source("Postgres", relay, query=query), write())
    assert (ran.tries, len(ran.rows)) == ([2, 1], 10000)
    assert ran.rows[-1] == {"n": "10000", "amount": "100.00", "day": "2026-03-02"}


def test_snowflake_is_fetched(snowflake, through_dag):
    snowflake.execute(
        "CREATE TABLE notes AS SELECT seq4() n, uuid_string() note, 0.10::number(9, 2) price "
        "FROM table(generator(rowcount => 5000))"
    )
    with snowflake.flaky(PART_WAY) as relay:
        ran = through_dag(source("Snowflake", relay, query="SELECT * FROM notes"), write())
    assert (relay.cuts, len(ran.rows), len({row["N"] for row in ran.rows})) == (1, 5000, 5000)
    assert ran.rows[0]["PRICE"] == "0.10"


def test_mongo_is_read(mongo, through_dag):
    mongo.database.notes.insert_many([dict(row) for row in ROWS])
    with mongo.flaky(PART_WAY) as relay:
        ran = through_dag(source("MongoDB", relay, "notes", projection={"_id": 0}), write())
    assert (ran.tries, ran.rows) == ([2, 1], ROWS)


def test_a_queue_loses_and_repeats_nothing(activemq, through_dag, fetch):
    queue = activemq.new_queue(json.dumps(ROWS[at : at + 100]) for at in range(0, 3000, 100))
    with activemq.flaky(PART_WAY) as relay:
        ran = through_dag(source("ActiveMQ", relay, queue, parserType="Json", idleSeconds=2), write())
    assert (ran.tries, ran.rows) == ([2, 1], ROWS)
    assert fetch("ActiveMQ", queue, connectionId=activemq.id, request={"is_dry": True}).files == {}


def test_a_cut_transfer_deletes_nothing_early_and_sends_nothing_twice(sftp, through_dag, workspace, monkeypatch):
    uploads, upload = [], Folder.upload
    monkeypatch.setattr(Folder, "upload", lambda self, file, path: (uploads.append(path), upload(self, file, path)))
    workspace.put({"remote/a.csv": "small", "remote/b.csv": FILE})
    with sftp.flaky(PART_WAY) as relay:
        origin = {"type": "Sftp", "connectionId": relay.id, "path": f"{workspace.drive}/remote/*"}
        ran = through_dag(
            processor(
                "Transfer", source=origin, destination={"type": "Drive", "path": "/in/"}, deleteAfterTransfer=True
            )
        )
    assert (ran.tries, uploads) == ([2], ["/in/a.csv", "/in/b.csv"])
    assert ((workspace.drive / "in/b.csv").read_text(), list((workspace.drive / "remote").iterdir())) == (FILE, [])
