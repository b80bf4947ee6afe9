import pytest

from airflow_rcf.connectors.s3 import S3
from airflow_rcf.settings.errors import Stop


def test_a_pattern_sees_past_the_first_page_of_keys(s3, fetch, monkeypatch):
    bucket, pages = s3.new_bucket(), []
    for key in [*(f"in/{number}.txt" for number in range(6)), "in/last.csv"]:
        s3.client.put_object(Bucket=bucket, Key=key, Body=b"x")

    def with_short_pages(self, client=S3.client):
        made = client(self)
        made.meta.events.register("provide-client-params.s3.ListObjectsV2", shorten)
        return made

    def shorten(params, **_):
        params["MaxKeys"] = 3
        pages.append(params.get("ContinuationToken"))

    monkeypatch.setattr(S3, "client", with_short_pages)
    assert fetch("S3", "in/*.csv", bucket=bucket, connectionId=s3.id).files == {f"s3://{bucket}/in/last.csv": b"x"}
    assert len(set(pages)) == 3


def test_a_missing_bucket_is_named(s3, site, tmp_path):
    system = S3.of({"connectionId": s3.id, "bucket": "absent"})
    with pytest.raises(Stop, match=r'"test_s3".*NoSuchBucket'):
        system.probe(site)
    (tmp_path / "a").touch()
    with system.open(site) as files, pytest.raises(Stop, match=r"write s3://absent/a: NoSuchBucket"):
        files.upload(tmp_path / "a", system.locate("a"))


def test_a_missing_connection_does_not_fall_back_on_the_machine(site):
    with pytest.raises(Stop, match='no Airflow connection "absent"'):
        S3.of({"connectionId": "absent"}).probe(site)
