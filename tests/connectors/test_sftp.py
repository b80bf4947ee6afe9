import random

import pytest
from fixtures._servers import free_port
from fixtures.sftp import make_key, sftp_server

from airflow_rcf.connectors.sftp import Sftp
from airflow_rcf.settings.errors import Stop, Transient

LARGE = random.Random(1).randbytes(600_000)


def test_many_files_and_a_link_come_over_one_line(sftp, fetch, tmp_path):
    for number in range(20):
        (tmp_path / f"{number}.csv").write_text(str(number))
    (tmp_path / "link.csv").symlink_to("11.csv")
    (tmp_path / "broken.csv").symlink_to("gone")
    with sftp.flaky(0, times=0) as relay:
        got = fetch("Sftp", f"{tmp_path}/*.csv", connectionId=relay.id, settleSeconds=0)
    assert (len(got.files), got.files[f"{tmp_path}/link.csv"], relay.lines) == (21, b"11", 1)


def test_each_login_fault_names_the_connection_and_what_to_mend(sftp, environment, tmp_path):
    stranger = make_key(tmp_path / "key")
    for changes, error, advice in [
        ({"extra": {"host_key": None}}, Stop, "does not know the host key"),
        ({"extra": {"host_key": stranger}}, Stop, "different host key, SHA256:"),
        ({"extra": {"host_key": "nonsense here"}}, Stop, "cannot be used"),
        ({"extra": {"key_file": f"{tmp_path}/key"}}, Stop, "password or key"),
        ({"extra": {"key_file": f"{tmp_path}/absent"}}, Stop, "key_file"),
        ({"password": "wrong-word", "extra": {"key_file": None}}, Stop, "password or key"),
        ({"port": free_port()}, Transient, "host and port"),
    ]:
        with sftp.variant("custodian", **changes), pytest.raises(error, match=f'"custodian".*{advice}'):
            Sftp.of({"connectionId": "custodian"}).probe(environment)


def test_a_missing_folder_is_named(sftp, fetch, tmp_path):
    with pytest.raises(Transient, match=f'"test_sftp".*no folder {tmp_path}/out'):
        fetch("Sftp", f"{tmp_path}/out/*.csv", connectionId=sftp.id)


def test_a_cut_upload_leaves_the_old_file(sftp, environment, tmp_path):
    (tmp_path / "new").write_bytes(LARGE)
    (tmp_path / "a.csv").write_bytes(b"old")
    with (
        sftp.flaky(200_000) as relay,
        Sftp.of({"connectionId": relay.id}).open(environment) as files,
        pytest.raises(Transient, match="could not write"),
    ):
        files.upload(tmp_path / "new", f"{tmp_path}/a.csv")
    assert (tmp_path / "a.csv").read_bytes() == b"old"


def test_a_server_without_posix_rename_still_replaces(environment, tmp_path):
    with sftp_server("plain", "-P posix-rename"), Sftp.of({"connectionId": "plain"}).open(environment) as files:
        for content in (b"one", b"two"):
            (tmp_path / "new").write_bytes(content)
            files.upload(tmp_path / "new", f"{tmp_path}/out/a.csv")
    assert {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()} == {"a.csv": b"two"}


def test_a_read_only_account_is_not_retried(environment, tmp_path):
    (tmp_path / "new").touch()
    with (
        sftp_server("reader", "-R"),
        Sftp.of({"connectionId": "reader"}).open(environment) as files,
        pytest.raises(Stop, match='"reader" may not write'),
    ):
        files.upload(tmp_path / "new", f"{tmp_path}/a.csv")
