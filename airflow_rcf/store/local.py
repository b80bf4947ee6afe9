"""A store in a folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from airflow_rcf.connectors.local import replacing
from airflow_rcf.store.base import Store


class LocalStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def creating(self, key: str, is_durable: bool = False) -> Iterator[Path]:
        with replacing(self.root / key) as path:
            yield path
            if is_durable:
                with path.open("rb") as file:
                    os.fsync(file.fileno())

    def fetch(self, key: str) -> Path:
        path = self.root / key
        path.stat()
        return path

    def name_of(self, folder: Path) -> str:
        path, root = folder.resolve(), self.root.resolve()
        return str(path.relative_to(root) if path.is_relative_to(root) else path)

    def keys(self, folder: str) -> list[str]:
        found = (self.root / folder).rglob("[!.]*")
        return sorted(path.relative_to(self.root).as_posix() for path in found if path.is_file())

    def folders(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.root / folder).glob("*/"))

    def last_change(self, folder: str) -> datetime | None:
        times = ((self.root / key).stat().st_mtime for key in self.keys(folder))
        return max((datetime.fromtimestamp(time, UTC) for time in times), default=None)

    def remove(self, key: str) -> None:
        path = self.root / key
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)

    @contextmanager
    def lock(self, key: str) -> Iterator[None]:
        from filelock import FileLock

        with FileLock(self.root / key):
            yield
