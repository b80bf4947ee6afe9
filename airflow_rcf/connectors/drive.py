"""The book's Drive."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.files import FileConnector, FileEntry, Files
from airflow_rcf.connectors.local import Folder
from airflow_rcf.connectors.lusid_client import Refusal, Tenant, route
from airflow_rcf.settings.errors import Stop, Transient

_FOLDER_EXISTS, _FILE_EXISTS = 664, 671
_FOLDER_NAME = re.compile(r"[A-Za-z0-9_-][A-Za-z0-9 _-]{0,49}")
_FILE_NAME = re.compile(r"[A-Za-z0-9_.-][A-Za-z0-9 _.-]{0,255}")
_LARGEST_FILE = 2 * 1024**3
_BYTES = {"Content-Type": "application/octet-stream"}


class Drive(FileConnector):
    """The Drive of the dataflow's book. A local book's is its `drive` folder."""

    @contextmanager
    def open(self, environment: Environment) -> Iterator[Files]:
        if environment.local_folder:
            root = environment.local_folder / "drive"
            yield Folder(root, root, is_rooted=True)
        else:
            with closing(environment.tenant()) as tenant:
                yield TenantDrive(tenant)

    def probe(self, environment: Environment) -> None:
        with self.open(environment) as files:
            files.entries("/", "")


class TenantDrive(Files):
    """Drive addresses everything by id, so a path is followed a folder at a time. Its names ignore case."""

    def __init__(self, tenant: Tenant) -> None:
        self._tenant = tenant
        self._listings = {"/": "/drive/api/folders"}

    def entries(self, folder: str, prefix: str) -> list[FileEntry]:
        return [
            FileEntry(
                datetime.fromisoformat(one["updatedOn"]),
                posixpath.join(folder, one["name"]),
                one.get("size") or 0,
                one["type"] == "Folder",
            )
            for one in self._contents(_absolute(folder))
        ]

    def has_folder(self, folder: str) -> bool:
        return self._listing(_absolute(folder)) is not None

    def address(self, path: str) -> str:
        return super().address(path).lower()

    def download(self, path: str, to: Path) -> None:
        id = self._id(_absolute(path), "File")
        if id is None:
            raise Transient(f"{path} is no longer in Drive.")
        try:
            self._tenant.call("GET", route("/drive/api/files/{}/contents", id), save_to=to)
        except Refusal as refusal:
            reason = "its virus scan found malware." if refusal.status == 410 else refusal.reason
            raise Stop(f"Drive will not give {path}: {reason}") from None
        except Transient as fault:
            raise Transient(f"{path} could not be read from Drive, which may still be scanning it. {fault}") from None

    def upload(self, source: Path, path: str) -> None:
        path = _absolute(path)
        folder, name = posixpath.split(path)
        if not _FILE_NAME.fullmatch(name) or not all(map(_FOLDER_NAME.fullmatch, filter(None, folder.split("/")))):
            raise Stop(
                f"Drive does not take the path {path}. A name may have letters, digits, spaces, hyphens and "
                "underscores; a file's may have dots; a folder's has at most 50 characters."
            )
        if not 0 < source.stat().st_size <= _LARGEST_FILE:
            raise Stop(f"{path} was not written: Drive takes no file that is empty or over 2 GB.")
        self._make_folder(folder)
        id = self._id(path, "File")
        if id is None:
            try:
                place = {"x-lusid-drive-filename": name.rstrip(), "x-lusid-drive-path": folder.rstrip()}
                self._tenant.call("POST", "/drive/api/files", source, headers=_BYTES | place)
                return
            except Refusal as refusal:
                if refusal.code != _FILE_EXISTS or (id := self._id(path, "File")) is None:
                    raise
        self._tenant.call("PUT", route("/drive/api/files/{}/contents", id), source, headers=_BYTES)

    def delete(self, path: str) -> None:
        try:
            if id := self._id(_absolute(path), "File"):
                self._tenant.call("DELETE", route("/drive/api/files/{}", id))
        except Refusal as refusal:
            if refusal.status != 404:
                raise

    def _make_folder(self, folder: str) -> None:
        if self._listing(folder) is None:
            parent, name = posixpath.split(folder)
            self._make_folder(parent)
            try:
                self._tenant.call("POST", "/drive/api/folders", {"path": parent, "name": name})
            except Refusal as refusal:
                if refusal.code != _FOLDER_EXISTS:
                    raise

    def _listing(self, folder: str) -> str | None:
        """Where the folder's contents are listed, if it exists."""
        if folder not in self._listings and (id := self._id(folder, "Folder")):
            self._listings[folder] = route("/drive/api/folders/{}/contents", id)
        return self._listings.get(folder)

    def _contents(self, folder: str) -> Iterator[dict[str, Any]]:
        if listing := self._listing(folder):
            yield from (one for page in self._tenant.pages(listing, limit=1000) for one in page)

    def _id(self, path: str, type: str) -> str | None:
        folder, name = posixpath.split(path)
        found = (one for one in self._contents(folder) if one["type"] == type and one["name"].lower() == name.lower())
        return next((one["id"] for one in found), None)


def _absolute(path: str) -> str:
    return posixpath.normpath("/" + path.lstrip("/"))
