"""A store in a bucket, for machines that share no folder."""

import atexit
import fcntl
import hashlib
import os
import posixpath
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import datetime
from functools import cache
from http import HTTPStatus
from pathlib import Path
from typing import Any
from uuid import uuid4

from airflow_rcf.connectors.local import replacing
from airflow_rcf.connectors.s3 import S3, explained
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store
from airflow_rcf.store.s3_lock import LEASE_SECONDS, Lease

_SYSTEM = "flow store"
_LARGEST_SINGLE_UPLOAD = 64 << 20
_KEYS_A_DELETE = 1000
_COPIES = "rcf-copies-"


class S3Store(Store):
    """What a process writes or reads is also kept on its own disk, and is fetched again only if it has changed."""

    def __init__(self, url: str, connection_id: str, lease_seconds: float = LEASE_SECONDS) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix, self._lease_seconds = posixpath.join(prefix.strip("/"), ""), lease_seconds
        self._client = S3.of({"connectionId": connection_id}).client()
        self._folder = _folder_of_copies(os.getpid())
        self._versions: dict[str, str] = {}

    @contextmanager
    def creating(self, key: str, is_durable: bool = False) -> Iterator[Path]:
        unsent, at = self._folder / uuid4().hex, self._at(key)
        try:
            yield unsent
            with self._doing("write", key), unsent.open("rb") as file:
                if unsent.stat().st_size <= _LARGEST_SINGLE_UPLOAD:
                    version = self._client.put_object(**at, Body=file)["ETag"]
                else:
                    self._client.upload_file(str(unsent), **at)
                    version = self._client.head_object(**at)["ETag"]
            unsent.replace(self._copy(key, version))
            self._versions[key] = version
        finally:
            unsent.unlink(missing_ok=True)

    def fetch(self, key: str) -> Path:
        version = self._download(key)
        if version is None:
            raise FileNotFoundError(self._url(key))
        return self._copy(key, version)

    def keys(self, folder: str) -> list[str]:
        return sorted(item["Key"].removeprefix(self._prefix) for item in self._list(f"{folder}/"))

    def folders(self, folder: str) -> list[str]:
        return sorted(
            item["Prefix"].split("/")[-2] for item in self._list(f"{folder}/", "CommonPrefixes", Delimiter="/")
        )

    def last_change(self, folder: str) -> datetime | None:
        return max((item["LastModified"] for item in self._list(f"{folder}/")), default=None)

    def remove(self, key: str) -> None:
        whole = self._prefix + key
        found = [{"Key": item["Key"]} for item in self._list(key) if f"{item['Key']}/".startswith(f"{whole}/")]
        with self._doing("delete", key):
            for at in range(0, len(found), _KEYS_A_DELETE):
                reply = self._client.delete_objects(
                    Bucket=self._bucket, Delete={"Objects": found[at : at + _KEYS_A_DELETE]}
                )
                # S3 answers 200 even when it has refused some of the keys.
                for error in reply.get("Errors", ()):
                    raise Stop(f"The {_SYSTEM} could not delete {self._url(key)}: {error['Code']}.")

    def lock(self, key: str) -> AbstractContextManager[object]:
        return Lease(self._client, self._at(key), self._lease_seconds, lambda: self._doing("lock", key)).held()

    def _download(self, key: str) -> str | None:
        """The key's version, of which there is then a copy, or None if there is no such key."""
        known = self._versions.get(key)
        with self._doing("read", key):
            try:
                reply = self._client.get_object(**self._at(key), **({"IfNoneMatch": known} if known else {}))
            except self._client.exceptions.NoSuchKey:
                return None
            except self._client.exceptions.ClientError as error:
                if error.response["ResponseMetadata"]["HTTPStatusCode"] == HTTPStatus.NOT_MODIFIED:
                    return known
                raise
            version: str = reply["ETag"]
            with replacing(self._copy(key, version)) as path, path.open("wb") as file:
                shutil.copyfileobj(reply["Body"], file, 1 << 20)
        self._versions[key] = version
        return version

    def _list(self, start: str, kind: str = "Contents", **options: str) -> list[Any]:
        with self._doing("list", start):
            paginator = self._client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + start, **options)
            return [item for page in pages for item in page.get(kind, ())]

    def _copy(self, key: str, version: str) -> Path:
        """Each version has a file of its own, so that one which is being read never changes."""
        return self._folder / hashlib.sha256(f"{self._url(key)} {version}".encode()).hexdigest()

    def _at(self, key: str) -> dict[str, str]:
        return {"Bucket": self._bucket, "Key": self._prefix + key}

    def _url(self, key: str) -> str:
        return f"s3://{self._bucket}/{self._prefix}{key}"

    def _doing(self, verb: str, key: str) -> AbstractContextManager[None]:
        return explained(_SYSTEM, f"{verb} {self._url(key)}")


@cache
def _folder_of_copies(process_id: int) -> Path:
    """It is locked while its process lives, so that the next process can remove what a killed one left."""
    for other in Path(tempfile.gettempdir()).glob(f"{_COPIES}*"):
        with suppress(OSError):
            os.close(_claim(other))
            shutil.rmtree(other)
    made = Path(tempfile.mkdtemp())
    _claim(made)
    folder = made.rename(made.with_name(_COPIES + made.name))

    @atexit.register
    def remove() -> None:
        if os.getpid() == process_id:  # a forked child inherits this
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def _claim(folder: Path) -> int:
    handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(handle)
        raise
    return handle
