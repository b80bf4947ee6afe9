from contextlib import closing
from http.client import HTTPConnection

import pytest

from airflow_rcf.connectors.s3 import S3
from airflow_rcf.settings.errors import Stop


def test_a_pattern_sees_past_a_thousand_keys(s3, fetch):
    bucket = s3.new_bucket()
    # moto takes unsigned requests, which cost a fraction of boto's.
    with closing(HTTPConnection(s3.connection["extra"]["endpoint_url"].removeprefix("http://"))) as line:
        for key in [*(f"in/{number}.txt" for number in range(1000)), "in/last.csv"]:
            line.request("PUT", f"/{bucket}/{key}", b"x")
            line.getresponse().read()
    assert s3.client.list_objects_v2(Bucket=bucket)["IsTruncated"]
    assert fetch("S3", "in/*.csv", bucket=bucket, connectionId=s3.id).files == {f"s3://{bucket}/in/last.csv": b"x"}


def test_a_missing_bucket_is_named(s3, environment, tmp_path):
    system = S3.of({"connectionId": s3.id, "bucket": "absent"})
    with pytest.raises(Stop, match=r'"test_s3".*NoSuchBucket'):
        system.probe(environment)
    (tmp_path / "a").touch()
    with system.open(environment) as files, pytest.raises(Stop, match=r"write s3://absent/a: NoSuchBucket"):
        files.upload(tmp_path / "a", system.locate("a"))


def test_a_missing_connection_does_not_fall_back_on_the_machine(environment):
    with pytest.raises(Stop, match='no Airflow connection "absent"'):
        S3.of({"connectionId": "absent"}).probe(environment)
