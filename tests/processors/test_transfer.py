import gzip
import hashlib

import pytest
from harness import pipeline, processor, read, write

from airflow_rcf.connectors.local import Folder
from airflow_rcf.settings.errors import Stop


def transfer(source, destination, **config):
    ends = {"source": source, "destination": destination}
    places = {key: end if isinstance(end, dict) else {"type": "Drive", "path": end} for key, end in ends.items()}
    return processor("Transfer", **places, **config)


def held(workspace):
    return {
        str(path.relative_to(workspace.drive)): path.read_bytes()
        for path in workspace.drive.rglob("*")
        if path.is_file()
    }


def test_a_copy_is_logged_and_can_be_read_next(workspace):
    ran = workspace.run(
        pipeline(transfer("/a/*", "/b/"), read("/b/x.csv", settleSeconds=0), write()), {"a/x.csv": "A\n1\n"}
    )
    checksum = hashlib.sha256(b"A\n1\n").hexdigest()
    assert ran.report.steps[0].written == [f"Copied /a/x.csv (4 bytes, SHA-256 {checksum}) to /b/x.csv (Drive)."]
    assert workspace.exported() == [{"A": "1"}]


def test_a_folder_is_moved_whole(workspace):
    workspace.run(pipeline(transfer("/a/", "/b/", deleteAfterTransfer=True)), {"a/x": "1", "a/y.part": "2"})
    assert held(workspace) == {"b/x": b"1", "a/y.part": b"2"}


def test_the_labels_are_keys_and_a_packed_file_gains_a_suffix(workspace):
    ends = {"sourceType": "Drive", "sourcePath": "/x", "destinationType": "Drive", "destinationPath": "/b/"}
    workspace.run(pipeline(processor("Transfer", **ends, transformPipeline="gzip")), {"x": "1"})
    assert gzip.decompress(held(workspace)["b/x.gz"]) == b"1"


@pytest.mark.parametrize(
    ("source", "destination", "says"),
    [("/a/*", "/c/one", "would both"), ("/*/x", "/c/", "would both"), ("/a/*", "/link/", "over the source")],
)
def test_nothing_is_overwritten(workspace, source, destination, says):
    workspace.put({"a/x": "1", "a/y": "2", "b/x": "3"})
    (workspace.drive / "link").symlink_to("a")
    before = held(workspace)
    ran = workspace.run(pipeline(transfer(source, destination, deleteAfterTransfer=True)))
    assert (ran.status, says in ran.messages, held(workspace)) == ("Errored", True, before)


def test_a_source_that_is_the_copy_by_another_route_is_kept(workspace, sftp):
    remote = {"type": "Sftp", "connectionId": sftp.id, "path": f"{workspace.drive}/"}
    ran = workspace.run(pipeline(transfer("/x", remote, deleteAfterTransfer=True)), {"x": "1"})
    assert (held(workspace), "not deleted" in ran.messages) == ({"x": b"1"}, True)


def test_a_source_that_cannot_be_deleted_is_a_warning(workspace, monkeypatch):
    def refuse(self, path):
        raise Stop("Permission denied.")

    monkeypatch.setattr(Folder, "delete", refuse)
    ran = workspace.run(pipeline(transfer("/x", "/y", deleteAfterTransfer=True)), {"x": "1"})
    assert (ran.status, "not deleted" in ran.messages, held(workspace)) == ("Completed", True, {"x": b"1", "y": b"1"})


def test_both_ends_share_one_login(workspace, sftp):
    with sftp.flaky(0, times=0) as relay:
        server = {"type": "Sftp", "connectionId": relay.id, "rootPath": str(workspace.drive)}
        workspace.run(
            pipeline(transfer(server | {"path": "x"}, server | {"path": "done/"}, deleteAfterTransfer=True)), {"x": "1"}
        )
    assert (held(workspace), relay.lines) == ({"done/x": b"1"}, 1)


def test_pgp_there_and_back(workspace, pgp_keys):
    public, private = pgp_keys
    sealing = transfer("/x.csv", "/sealed/", transformPipeline=["Pgp"], encryption={"publicKey": public})
    sealed = {"type": "Drive", "path": "/sealed/*", "settleSeconds": 0}
    ran = workspace.run(
        pipeline(sealing, transfer(sealed, "/open/", decryption={"privateKey": private})), {"x.csv": "positions"}
    )
    assert ran.status == "Completed", ran.messages
    files = held(workspace)
    assert (files["open/x.csv"], b"positions" in files["sealed/x.csv.pgp"]) == (b"positions", False)
