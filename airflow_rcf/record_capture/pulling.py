"""Bringing a tenant's instances, and the control and mapping files in its Drive, into a folder."""

import posixpath
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from airflow_rcf.connectors.drive import Drive
from airflow_rcf.connectors.environment import DEFAULT_CONNECTION, Environment
from airflow_rcf.connectors.files import Files
from airflow_rcf.connectors.lusid_client import route
from airflow_rcf.definition.documents import member
from airflow_rcf.definition.entries import Instance
from airflow_rcf.record_capture.instance import DATAFLOW, RECORD_CAPTURE, CaptureDetails
from airflow_rcf.record_capture.printing import as_json
from airflow_rcf.settings.document import parse_document
from airflow_rcf.settings.errors import DefinitionError, Stop, quoted
from airflow_rcf.settings.keys import keys_of
from airflow_rcf.settings.names import fold_key, slug

_INSTANCES = "/horizon/api/integrations/instances"
_LARGEST_FILE = 10 << 20


@dataclass
class Pull:
    """Gathers the files in memory, so that a fault part way leaves nothing half written."""

    environment: Environment
    files: dict[str, bytes] = field(default_factory=dict)
    """By path from the folder."""
    definitions: dict[str, str] = field(default_factory=dict)
    """The path of each, by its DAG id in lower case."""
    notes: list[str] = field(default_factory=list)

    def instances(self) -> None:
        if self.environment.local_folder:
            raise Stop("A local book has no instances. Name a Drive folder with --drive.")
        with closing(self.environment.tenant()) as tenant:
            for listed in tenant.json("GET", _INSTANCES):
                details = listed.get("details") or {}
                if listed.get("integrationType") != DATAFLOW and not member(details, "controlFilename"):
                    self.notes.append(f'"{listed.get("name")}" was left: it is a {listed.get("integrationType")}.')
                else:  # the list leaves out what follows a run
                    self._add(tenant.json("GET", route(_INSTANCES + "/{}", listed["id"])))

    def control_files(self, folder: str) -> None:
        """An instance for each."""
        with Drive().open(self.environment) as drive:
            found = [entry.path for entry in drive.match(f"{folder.rstrip('/')}/*.json") if entry.size < _LARGEST_FILE]
            controls = [path for path in sorted(found) if any(_specs(_download(drive, path)))]
        if not controls:
            raise Stop(f"There is no control file in the Drive folder {folder}.")
        for path in controls:
            details = {"driveRootFolder": folder, "controlFilename": posixpath.basename(path)}
            self._add({"name": path.removesuffix(".json").strip("/").replace("/", " "), "details": details})

    def _add(self, instance: dict[str, Any]) -> None:
        instance = {key: value for key, value in instance.items() if fold_key(key) in keys_of(Instance)}
        name = slug(str(instance.get("name")))
        while name.lower() in self.definitions:  # LUSID lets instances share a name
            name = instance["name"] = f"{name[:100]}_{len(self.definitions) + 1}"
        if instance.get("enabled") and instance.get("triggers"):
            instance["enabled"] = False
            self.notes.append(f'{name} has "enabled": false. Set it once LUSID no longer runs the instance itself.')
        path, details = f"{name}.json", instance.get("details") or {}
        if member(details, "controlFilename"):
            path, details = f"{name}/{name}.instance.json", self._capture(name, details)
            instance["integrationType"] = RECORD_CAPTURE
        if self.environment.connection_id != DEFAULT_CONNECTION:
            details = details | {"connectionId": self.environment.connection_id}
        self.files[path] = f"{as_json(instance | {'details': details})}\n".encode()
        self.definitions[name.lower()] = path

    def _capture(self, name: str, given: dict[str, Any]) -> dict[str, Any]:
        """Only the keys that are known are kept: the others hold the SFTP and API logins."""
        details = {key: value for key, value in given.items() if fold_key(key) in keys_of(CaptureDetails)}
        if left := [key for key, value in given.items() if key not in details and value]:
            self.notes.append(f"{name}: {quoted(left)} were left out. Logins go in Airflow connections.")
        root, control = str(member(details, "driveRootFolder") or "/"), str(member(details, "controlFilename"))
        with Drive().open(self.environment) as drive:
            specs = list(_specs(self._bring(drive, root, control, name)))
            for mapping in dict.fromkeys(filter(None, (member(spec, "MappingFile") for spec in specs))):
                self._bring(drive, root, posixpath.join(posixpath.dirname(control), str(mapping).lstrip("/")), name)
        numbers = (str(member(spec, "SftpServer")) for spec in specs)
        servers = max((int(number) for number in numbers if number.isdecimal() and len(number) < 3), default=0)
        needed: dict[str, Any] = {"sftpConnections": [f"{name.lower()}_sftp_{n + 1}" for n in range(servers)]}
        if any(fold_key(str(member(spec, "ApiRetrievalType") or "None")) != "none" for spec in specs):
            needed["apiConnection"] = f"{name.lower()}_api"
        needed = {key: value for key, value in needed.items() if value and not member(details, key)}
        self.notes += (f"{name} needs Airflow connections for {key}: {as_json(ids)}." for key, ids in needed.items())
        return details | needed

    def _bring(self, drive: Files, root: str, path: str, folder: str) -> bytes:
        """One that is missing is reported when the definition is checked."""
        path = path.lstrip("/")
        if ".." in path.replace("\\", "/").split("/") or ".." in root.split("/"):
            return b""
        found = [one for one in drive.match(posixpath.join(root, path)) if one.size < _LARGEST_FILE]
        if not found:
            self.notes.append(f"{folder}: Drive has no {posixpath.join(root, path)}.")
            return b""
        self.files[f"{folder}/{path}"] = content = _download(drive, found[-1].path)
        return content


def _download(drive: Files, path: str) -> bytes:
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        drive.download(path, copy)
        return copy.read_bytes()


def _specs(content: bytes) -> Iterator[Any]:
    """A file that is not a control file has none."""
    try:
        raw = parse_document(content.decode(errors="replace"), "")
    except DefinitionError:
        return
    raw = member(raw, "fileSpecs") or raw
    yield from (spec for spec in (raw if isinstance(raw, list) else [raw]) if member(spec, "FileReference"))
