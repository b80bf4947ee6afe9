"""What all systems of files share: roots, patterns, markers, and files that are still arriving."""

import posixpath
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from airflow_rcf.connectors.contract import CONNECTORS, Connector, Payload, ReadRequest
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.settings.errors import Stop, Transient, quoted
from airflow_rcf.settings.keys import Inline, setting
from airflow_rcf.settings.model import Settings, Validation

PARTIAL_SUFFIXES = (".filepart", ".part", ".tmp")
_LONGEST_WAIT = 600


@dataclass(frozen=True, order=True)
class FileEntry:
    """Entries sort oldest first: by time, then by name."""

    modified: datetime
    path: str
    size: int = 0
    is_folder: bool = False


class Files(ABC):
    """An open system of files. Paths have forward slashes."""

    @abstractmethod
    def entries(self, folder: str, prefix: str) -> list[FileEntry]:
        """What the folder holds, or nothing if it is missing. Only names that begin with `prefix` are needed."""

    @abstractmethod
    def download(self, path: str, to: Path) -> None: ...

    @abstractmethod
    def upload(self, source: Path, path: str) -> None:
        """Make or replace the file, and its folders. It appears whole or not at all."""

    @abstractmethod
    def delete(self, path: str) -> None: ...

    def has_folder(self, folder: str) -> bool:
        """False only if the folder is known to be missing."""
        return True

    def address(self, path: str) -> str:
        """The same for two paths that are known to be one file."""
        return f"{type(self).__name__}:{posixpath.normpath(path).lstrip('/')}"

    def match(self, pattern: str) -> list[FileEntry]:
        """The files that match, oldest first. `*` and `?` work within any part of the path."""
        folder, name = posixpath.split(pattern)
        return sorted(
            entry
            for entry in self._matching(folder, name)
            if not entry.is_folder and not (_is_pattern(name) and _is_partial(entry.path, name))
        )

    def _matching(self, folder: str, name: str) -> list[FileEntry]:
        folders = [folder]
        if _is_pattern(folder):
            folders = [entry.path for entry in self._matching(*posixpath.split(folder)) if entry.is_folder]
        fits = re.compile(re.escape(name).replace(r"\*", ".*").replace(r"\?", "."), re.DOTALL).fullmatch
        found = (entry for each in folders for entry in self.entries(each, re.split(r"[*?]", name)[0]))
        return [entry for entry in found if fits(own := posixpath.basename(entry.path)) and own.strip(".")]


def _is_pattern(text: str) -> bool:
    return "*" in text or "?" in text


def _is_partial(path: str, pattern: str) -> bool:
    """An upload in progress, or a hidden or lock file that some program keeps beside the real one."""
    name = posixpath.basename(path)
    return name.lower().endswith(PARTIAL_SUFFIXES) or (name.startswith((".", "~$")) and name[0] != pattern[0])


class FileConnector(Connector):
    selected_by: ClassVar[tuple[str, ...]] = ("root_path",)

    root_path: str | None = setting("The folder that paths start from, and cannot leave.", None, tokens="secrets")
    file_availability_marker: str | None = setting(
        "A file or pattern that says the data is ready. A bare name is looked for beside the data.",
        None,
        published=True,
        tokens="secrets",
    )
    on_multiple_files: Literal["Latest", "LatestPerPortfolio", "All"] | None = setting(
        "When several files match: read the newest, take each portfolio from the newest that has it, or add them up. "
        "Unset, all are read, and one holding in two files holds its portfolio back.",
        None,
    )
    allow_no_files: bool = setting("No matching file is not an error.", False)
    settle_seconds: float = setting("How long a file must have been unchanged before it is read.", 2, ge=0)

    @abstractmethod
    def open(self, environment: Environment) -> AbstractContextManager[Files]: ...

    def probe(self, environment: Environment) -> None:
        with self.open(environment):
            pass

    def path_fault(self, path: str | None) -> str | None:
        for each in (path, self.root_path, self.file_availability_marker):
            if each and ".." in re.split(r"[/\\]", each):
                return f'The path "{each}" may leave its root. Write it without "..".'
        return super().path_fault(path)

    def locate(self, path: str) -> str:
        """The path under `rootPath`."""
        return posixpath.normpath(f"{self.root_path}/{path}" if self.root_path else path).replace("//", "/")

    def marker_for(self, path: str) -> str | None:
        marker = self.file_availability_marker
        return self.locate(posixpath.join(posixpath.dirname(path), marker)) if marker else None

    def payloads(self, request: ReadRequest) -> Iterator[Payload]:
        with self.open(request.environment) as files:
            for entry in self.choose(files, request):
                yield Payload(entry.path, entry.modified, partial(download_whole, files, entry))

    def choose(self, files: Files, request: ReadRequest) -> list[FileEntry]:
        """The files to read, once they are ready."""
        pattern = self.locate(request.path)
        marker = self.marker_for(request.path)
        markers = {entry.path for entry in files.match(marker)} if marker else set()
        if marker and not markers:
            raise Transient(f"The marker file {marker} is not there yet ({self.describe()}).")
        found = self._once_unchanged(files, pattern)
        if marker != pattern:
            found = [entry for entry in found if entry.path not in markers or not _is_pattern(pattern)]
        if not found:
            self._report_none(files, pattern, request)
        if self.on_multiple_files == "Latest" and found[1:]:
            request.note(f"{found[-1].path} is the newest file. Passed over: {quoted(old.path for old in found[:-1])}.")
            return found[-1:]
        return found

    def _report_none(self, files: Files, pattern: str, request: ReadRequest) -> None:
        folder = posixpath.dirname(pattern)
        is_missing = not _is_pattern(folder) and not files.has_folder(folder)
        message = f"No file matches {pattern} ({self.describe()})."
        if is_missing:
            message += f' There is no folder {folder}: check "path" and "rootPath".'
        if not self.allow_no_files:
            raise Transient(message)
        if is_missing:
            request.note(message)

    def _once_unchanged(self, files: Files, pattern: str) -> list[FileEntry]:
        found, give_up = files.match(pattern), time.monotonic() + _LONGEST_WAIT
        while found and (age := (datetime.now(UTC) - found[-1].modified).total_seconds()) < self.settle_seconds:
            time.sleep(self.settle_seconds - max(age, 0))
            earlier, found = found, files.match(pattern)
            if found == earlier:
                break
            if time.monotonic() > give_up:
                raise Transient(f"The files that match {pattern} are still changing after {_LONGEST_WAIT} s.")
        return found


def download_whole(files: Files, entry: FileEntry, to: Path) -> None:
    files.download(entry.path, to)
    if to.stat().st_size != entry.size:
        raise Transient(f"{entry.path} changed while it was being read.")


class Location(Settings):
    """A place in a system of files."""

    label = "A source or destination"

    connector: Annotated[Connector, Inline("type", CONNECTORS)]
    path: str = setting("The file's path.", tokens="secrets")

    def check(self, validation: Validation) -> None:
        if not isinstance(self.connector, FileConnector):
            validation.error(self.place("connector"), f"{self.connector.title()} does not hold files.")
        self.connector.check_path(self, self.path, validation)

    @property
    def system(self) -> FileConnector:
        if not isinstance(self.connector, FileConnector):
            raise Stop(f"{self.connector.title()} does not hold files.")
        return self.connector
