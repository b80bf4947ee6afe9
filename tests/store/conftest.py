import pytest

from airflow_rcf.store.local import LocalStore
from airflow_rcf.store.s3 import S3Store


@pytest.fixture(params=["folder", "s3"])
def open_store(request, tmp_path):
    """Opens one store again and again, as each task would."""
    if request.param == "folder":
        return lambda: LocalStore(tmp_path / "store")
    s3 = request.getfixturevalue("s3")
    url = f"s3://{s3.new_bucket()}/a b/rcf/"
    return lambda: S3Store(url, s3.id, lease_seconds=20)
