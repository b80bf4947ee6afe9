"""A folder on the machine that runs the task."""

import os
import posixpath
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from uuid import uuid4

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.files import FileConnector, FileEntry, Files
from airflow_rcf.settings.errors import Stop, Transient


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to fill, which takes the name `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.part")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _explained(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        is_lasting = isinstance(error, PermissionError | IsADirectoryError | NotADirectoryError | FileExistsError)
        raise (Stop if is_lasting else Transient)(f"Could not {doing}: {error.strerror or error}.") from None


class Folder(Files):
    def __init__(self, start: Path, root: Path | None, is_rooted: bool = False) -> None:
        """Relative paths begin at `start`, as absolute ones do if `is_rooted`. No link may lead out of `root`."""
        self._start, self._root, self._is_rooted = start, root and root.resolve(), is_rooted

    def real_path(self, path: str) -> Path:
        real = (self._start / (path.lstrip("/") if self._is_rooted else path)).resolve()
        if self._root and not real.is_relative_to(self._root):
            raise Stop(f"The path {path} leaves its root.")
        return real

    def entries(self, folder: str, prefix: str) -> list[FileEntry]:
        found = []
        with (
            _explained(f"list {folder}"),
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(self.real_path(folder)) as items,
        ):
            for item in items:
                if not item.name.startswith(prefix):
                    continue
                with suppress(FileNotFoundError):
                    facts = item.stat()
                    if S_ISREG(facts.st_mode) or S_ISDIR(facts.st_mode):
                        path, modified = posixpath.join(folder, item.name), datetime.fromtimestamp(facts.st_mtime, UTC)
                        found.append(FileEntry(modified, path, facts.st_size, S_ISDIR(facts.st_mode)))
        return found

    def has_folder(self, folder: str) -> bool:
        return self.real_path(folder).is_dir()

    def address(self, path: str) -> str:
        return self.real_path(path).as_uri()

    def download(self, path: str, to: Path) -> None:
        with _explained(f"read {path}"):
            shutil.copyfile(self.real_path(path), to)

    def upload(self, source: Path, path: str) -> None:
        with _explained(f"write {path}"), replacing(self.real_path(path)) as partial:
            shutil.copyfile(source, partial)
            with partial.open("rb") as written:
                os.fsync(written.fileno())

    def delete(self, path: str) -> None:
        with _explained(f"delete {path}"):
            # A link goes, and not the file that it leads to.
            folder, name = posixpath.split(path)
            (self.real_path(folder) / name).unlink()


class Local(FileConnector):
    """A folder on the worker. A relative path starts at the definition's folder."""

    def open(self, environment: Environment) -> AbstractContextManager[Files]:
        return nullcontext(Folder(environment.home, environment.home / self.root_path if self.root_path else None))
