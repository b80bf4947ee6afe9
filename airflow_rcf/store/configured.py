"""The store that Airflow's configuration names."""

from pathlib import Path

from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store
from airflow_rcf.store.local import LocalStore
from airflow_rcf.store.s3 import S3Store


def configured_store() -> Store:
    from airflow.sdk import conf

    place = conf.get("rcf", "store")
    if place.startswith("s3://"):
        return S3Store(place, conf.get("rcf", "store_connection_id"))
    # Each of Airflow's processes would find a relative path somewhere else.
    folder = Path(place.removeprefix("file://")).expanduser()
    if not folder.is_absolute():
        raise Stop(f'Airflow\'s setting [rcf] store is "{place}". Give an absolute path, or s3://bucket/prefix.')
    return LocalStore(folder)
