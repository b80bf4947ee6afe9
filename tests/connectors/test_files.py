"""What every system of files does alike."""

import os
import random
from pathlib import PurePosixPath
from types import SimpleNamespace

import pytest

from airflow_rcf.connectors.contract import CONNECTORS
from airflow_rcf.connectors.files import Location
from airflow_rcf.settings.errors import DefinitionError, Stop, Transient


@pytest.fixture(params=["Local", "Sftp", "S3"])
def store(request, tmp_path, environment, fetch):
    settings = {"rootPath": str(tmp_path / "root"), "settleSeconds": 0}
    if request.param != "Local":
        server = request.getfixturevalue(request.param.lower())
        settings["connectionId"] = server.id
    if request.param == "S3":
        settings["rootPath"] = f"s3://{server.new_bucket()}/root"
    system = CONNECTORS.find(request.param).of(settings)
    with system.open(environment) as files:

        def put(contents):
            for path, content in contents.items():
                (tmp_path / "upload").write_bytes(content)
                files.upload(tmp_path / "upload", system.locate(path))

        def read(path, **more):
            found = fetch(request.param, path, **settings, **more).files
            return {PurePosixPath(name).name: content for name, content in found.items()}

        yield SimpleNamespace(put=put, read=read, delete=lambda path: files.delete(system.locate(path)))


def test_a_pattern_passes_over_partial_uploads_and_reaches_into_folders(store):
    store.put({"in/a.csv": b"a", "in/b.csv.filepart": b"b", "in/.c.csv": b"c", "in/sub/[d] e.csv": b""})
    assert store.read("in/*") == {"a.csv": b"a"}
    assert store.read("/i?/*/[d]*.csv") == {"[d] e.csv": b""}


def test_a_file_is_replaced_and_deleted_whatever_its_size(store):
    for size in (32767, 32768, 32769, 1_000_000):
        store.put({"a.bin": (content := random.Random(size).randbytes(size))})
        assert store.read("a.bin") == {"a.bin": content}
    assert store.read(".*", allowNoFiles=True) == {}
    store.delete("a.bin")
    with pytest.raises(Transient, match="No file matches"):
        store.read("a.bin")


def test_a_marker_is_waited_for_and_is_not_data(store):
    store.put({"in/a.csv": b"a"})
    with pytest.raises(Transient, match=r"marker file .*in/done is not there yet"):
        store.read("in/*", fileAvailabilityMarker="done")
    store.put({"in/done": b""})
    assert store.read("in/*", fileAvailabilityMarker="done") == {"a.csv": b"a"}


def test_latest_goes_by_time_and_names_the_rest(tmp_path, fetch):
    for name, time in (("a.csv", 2000), ("b.csv", 1000)):
        (tmp_path / name).write_text(name)
        os.utime(tmp_path / name, (time, time))
    got = fetch("Local", "*.csv", onMultipleFiles="Latest")
    assert list(got.files) == ["a.csv"]
    assert "b.csv" in got.notes[0]


def test_a_growing_file_is_waited_for(tmp_path, fetch, monkeypatch):
    (file := tmp_path / "a.csv").write_text("10")
    rest = ["0", "0"]
    clock = SimpleNamespace(
        monotonic=lambda: 0, sleep=lambda _: rest and file.write_text(file.read_text() + rest.pop())
    )
    monkeypatch.setattr("airflow_rcf.connectors.files.time", clock)
    assert fetch("Local", "a.csv", settleSeconds=60).files == {"a.csv": b"1000"}


def test_a_link_cannot_lead_out_of_a_local_root(tmp_path, fetch):
    (tmp_path / "root").mkdir()
    (tmp_path / "private").write_text("x")
    (tmp_path / "root/a.csv").symlink_to(tmp_path / "private")
    with pytest.raises(Stop, match="leaves its root"):
        fetch("Local", "a.csv", rootPath="root", settleSeconds=0)


def test_deleting_a_link_spares_its_file(tmp_path, environment):
    (tmp_path / "archived.csv").write_text("x")
    (tmp_path / "latest.csv").symlink_to(tmp_path / "archived.csv")
    with CONNECTORS.find("Local").of({}).open(environment) as files:
        files.delete("latest.csv")
    assert [file.name for file in tmp_path.glob("*.csv")] == ["archived.csv"]


@pytest.mark.parametrize(
    "place",
    [
        {"type": "Sftp", "path": "in/../../a"},
        {"type": "S3", "rootPath": "s3://ours", "path": "s3://theirs/a"},
        {"type": "S3", "path": "a.csv"},
        {"type": "S3", "path": "s3://b*/a.csv"},
        {"type": "Api", "path": "https://example.test/a"},
    ],
)
def test_a_bad_place_is_refused_before_anything_runs(place):
    with pytest.raises(DefinitionError):
        Location.of(place)
