"""Amazon S3, and stores that speak its protocol."""

import posixpath
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from shutil import copyfileobj
from typing import Any

from airflow_rcf.connectors.contract import Remote
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.files import FileConnector, FileEntry, Files
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.secrets import connection

_SCHEME = "s3://"
_PASSING = {"NoSuchKey", "RequestTimeout", "SlowDown", "ExpiredToken"}


class S3(Remote, FileConnector):
    """A bucket. Write `s3://bucket/key` in `path` or `rootPath`, or give `bucket` and write only the key."""

    selected_by = ("root_path", "bucket")

    connection_id: str = setting("An Airflow connection of type `aws`.", "aws_default")
    bucket: str | None = setting("The bucket, unless the path begins with it.", None, also=("bucketName",))
    settle_seconds: float = setting("How long the matching keys must have been unchanged.", 0, ge=0)

    def locate(self, path: str) -> str:
        start = self.root_path or path
        bucket = "" if start.startswith(_SCHEME) else self.bucket or ""
        parts = f"{bucket}/{self.root_path or ''}/{path}".replace(_SCHEME, "", 1).split("/")
        return _SCHEME + "/".join(part for part in parts if part not in ("", "."))

    def path_fault(self, path: str | None) -> str | None:
        if path and self.root_path and path.startswith(_SCHEME):
            return f'The path "{path}" may leave its root. Write only what follows "rootPath".'
        bucket, key = _split(self.locate(path or ""))
        if path and (not bucket or "*" in bucket or "?" in bucket or not (key or path.endswith("/"))):
            return f'The path "{path}" must name one bucket, as in s3://bucket/key, or else "bucket" must.'
        return super().path_fault(path)

    @contextmanager
    def open(self, environment: Environment) -> Iterator[Files]:
        with closing(self.client()) as client:
            yield _Buckets(client, self.describe())

    def probe(self, environment: Environment) -> None:
        bucket, key = _split(self.locate(""))
        with closing(self.client()) as client, explained(self.describe(), f"list {bucket or 'buckets'}"):
            if bucket:
                client.list_objects_v2(Bucket=bucket, Prefix=key and f"{key}/", MaxKeys=1)
                return
            try:
                client.list_buckets()
            except client.exceptions.ClientError as error:
                # The keys are good, and few accounts may list every bucket.
                if error.response["Error"]["Code"] != "AccessDenied":
                    raise

    def client(self) -> Any:
        from airflow.providers.amazon.aws.hooks.s3 import S3Hook

        # The hook would take a missing connection to mean the machine's own credentials.
        connection(self.connection_id)
        with explained(self.describe(), "log in"):
            return S3Hook(self.connection_id).get_conn()


def _split(path: str) -> tuple[str, str]:
    bucket, _, key = path.removeprefix(_SCHEME).partition("/")
    return bucket, key


@contextmanager
def explained(system: str, doing: str) -> Iterator[None]:
    from boto3.exceptions import S3UploadFailedError  # type: ignore[import-untyped]
    from botocore import exceptions  # type: ignore[import-untyped]
    from urllib3.exceptions import HTTPError

    start = f"The {system} could not {doing}"
    try:
        try:
            yield
        except S3UploadFailedError as error:
            raise error.__context__ or error from None
    except exceptions.ClientError as error:
        code, status = error.response["Error"].get("Code"), error.response["ResponseMetadata"]["HTTPStatusCode"]
        if status >= 500 or status == 429 or code in _PASSING:
            raise Transient(f"{start}: {code}.") from None
        advice = "the bucket's name" if code == "NoSuchBucket" else "its keys and region, and the bucket's policy"
        raise Stop(f"{start}: {code}. Check {advice}.") from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError, exceptions.ValidationError) as error:
        raise Stop(f"{start}: {error}. Check its login and password.") from None
    except exceptions.ParamValidationError:
        raise Stop(f"{start}: that is not a bucket's name.") from None
    except (exceptions.BotoCoreError, S3UploadFailedError, HTTPError, OSError) as error:
        raise Transient(f"{start}: {error}") from None


class _Buckets(Files):
    def __init__(self, client: Any, system: str) -> None:
        self._client, self._system = client, system

    def entries(self, folder: str, prefix: str) -> list[FileEntry]:
        bucket, key = _split(folder)
        found, never = [], datetime.fromtimestamp(0, UTC)
        with explained(self._system, f"list {folder}"):
            pages = self._client.get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=bucket, Prefix=posixpath.join(key, prefix), Delimiter="/"):
                for item in page.get("Contents", ()):
                    found.append(FileEntry(item["LastModified"], f"{_SCHEME}{bucket}/{item['Key']}", item["Size"]))
                for item in page.get("CommonPrefixes", ()):
                    found.append(FileEntry(never, f"{_SCHEME}{bucket}/{item['Prefix'][:-1]}", is_folder=True))
        return found

    def address(self, path: str) -> str:
        return f"{self._client.meta.endpoint_url} {path}"

    def download(self, path: str, to: Path) -> None:
        bucket, key = _split(path)
        # One request, so that all the bytes are of one version of the object.
        with explained(self._system, f"read {path}"), to.open("wb") as out:
            copyfileobj(self._client.get_object(Bucket=bucket, Key=key)["Body"], out, 1 << 20)

    def upload(self, source: Path, path: str) -> None:
        with explained(self._system, f"write {path}"):
            self._client.upload_file(str(source), *_split(path))

    def delete(self, path: str) -> None:
        bucket, key = _split(path)
        with explained(self._system, f"delete {path}"):
            self._client.delete_object(Bucket=bucket, Key=key)
