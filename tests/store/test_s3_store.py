import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.store import s3 as s3_store
from airflow_rcf.store.configured import configured_store
from airflow_rcf.store.s3 import S3Store

HOLDER = """
import sys
from airflow_rcf.store.s3 import S3Store
store = S3Store(*sys.argv[1:], lease_seconds=6)
with store.lock("a.lock"):
    store.write("held", b"by a process")
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def bucket(s3):
    return s3.new_bucket()


def test_a_lock_outlasts_its_lease_while_its_holder_lives_and_no_longer(s3, bucket, tmp_path):
    def enter():
        with S3Store(f"s3://{bucket}", s3.id, lease_seconds=6).lock("a.lock"):
            return "entered"

    command, env = [sys.executable, "-c", HOLDER, f"s3://{bucket}", s3.id], os.environ | {"TMPDIR": str(tmp_path)}
    with (
        ThreadPoolExecutor() as pool,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as holder,
    ):
        assert b"holding\n" in holder.stdout
        waiting = pool.submit(enter)
        assert not wait([waiting], 8).done
        holder.kill()
        assert waiting.result() == "entered"
    assert len(list(tmp_path.glob("rcf-copies-*"))) == 1
    subprocess.run(command, input=b"", env=env, check=True, capture_output=True)
    assert not list(tmp_path.glob("rcf-copies-*"))


def test_a_holder_that_was_taken_over_says_so_and_leaves_the_lock_alone(s3, bucket):
    with pytest.raises(Transient, match="another run may have written"), S3Store(f"s3://{bucket}", s3.id).lock("a"):
        s3.client.put_object(Bucket=bucket, Key="a", Body=b"another 1")
    assert s3.contents(bucket) == {"a": b"another 1"}


def test_a_server_that_ignores_conditions_is_refused(s3, bucket):
    def drop_conditions(params, **_):
        params.pop("IfNoneMatch", None)

    store = S3Store(f"s3://{bucket}", s3.id)
    store._client.meta.events.register("provide-client-params.s3.PutObject", drop_conditions)
    with pytest.raises(Stop, match="ignores conditional writes"), store.lock("a"):
        pass


def test_a_large_file_goes_up_in_parts(s3, bucket, monkeypatch):
    monkeypatch.setattr(s3_store, "_LARGEST_SINGLE_UPLOAD", 1000)
    (store := S3Store(f"s3://{bucket}/rcf", s3.id)).write("big", content := random.Random(0).randbytes(9 << 20))
    assert store.read("big") == s3.contents(bucket)["rcf/big"] == content


def test_a_download_that_is_cut_off_is_never_taken_for_the_file(s3, bucket):
    s3.client.put_object(Bucket=bucket, Key="a", Body=(content := random.Random(0).randbytes(200_000)))
    with s3.flaky(after=50_000) as relay:
        store = S3Store(f"s3://{bucket}", relay.id)
        with pytest.raises(Transient, match=f"could not read s3://{bucket}/a"):
            store.read("a")
        assert store.read("a") == content


def test_the_configuration_names_the_store(s3, bucket, monkeypatch, tmp_path):
    monkeypatch.setenv("AIRFLOW__RCF__STORE_CONNECTION_ID", s3.id)
    for place in (f"s3://{bucket}/rcf", str(tmp_path)):
        monkeypatch.setenv("AIRFLOW__RCF__STORE", place)
        configured_store().write("a", b"1")
    assert s3.contents(bucket)["rcf/a"] == (tmp_path / "a").read_bytes() == b"1"


@pytest.mark.parametrize(
    ("place", "connection", "why"),
    [
        ("gs://bucket/rcf", "test_s3", "Give an absolute path"),
        ("rcf", "test_s3", "Give an absolute path"),
        ("s3://no-such-bucket/rcf", "test_s3", "NoSuchBucket"),
        ("s3://", "test_s3", "not a bucket's name"),
        ("s3://bucket/rcf", "missing", 'no Airflow connection "missing"'),
    ],
)
def test_a_wrong_store_is_explained(s3, monkeypatch, place, connection, why):
    monkeypatch.setenv("AIRFLOW__RCF__STORE", place)
    monkeypatch.setenv("AIRFLOW__RCF__STORE_CONNECTION_ID", connection)
    with pytest.raises(Stop, match=why):
        configured_store().read("a")
