"""Transfer."""

import hashlib
import logging
import posixpath
import re
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from airflow_rcf.connectors.contract import ReadRequest, Remote
from airflow_rcf.connectors.files import FileEntry, Files, Location, download_whole
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.processor import Processor
from airflow_rcf.formats.packing import Packing
from airflow_rcf.formats.pgp import Decryption
from airflow_rcf.settings.errors import RcfError, Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.secrets import redact

log = logging.getLogger(__name__)


class Transfer(Packing, Processor):
    """Copies or moves files without parsing them, and logs each one's size and checksum."""

    takes = "optional"
    is_sink = True
    subject = "files"
    flat_labels = {
        "sourceType": ("source", "type"),
        "sourcePath": ("source", "path"),
        "destinationType": ("destination", "type"),
        "destinationPath": ("destination", "path"),
    }

    source: Location = setting("The file, a pattern, or a folder if its path ends in `/`.")
    destination: Location = setting("The file to write, or a folder if its path ends in `/`.")
    delete_after_transfer: bool = setting("Delete the sources once every copy is safe.", False)
    decryption: Decryption | None = setting("The PGP key that opens the sources.", None)

    @property
    def _pattern(self) -> str:
        return self.source.path + "*" if self.source.path.endswith("/") else self.source.path

    def run(self, work: Work) -> None:
        environment, origin, target = work.run.environment, self.source.system, self.destination.system
        # The other side may have taken a file already, so a retry does not send it again.
        for message in work.interrupted.written if work.interrupted else ():
            work.wrote(message)
        mark = f"{work.run.folder_of(work.step)}/copied-{work.run.start.attempt}"
        if copied := work.run.store.read(mark):  # an earlier attempt may have deleted the sources
            origin = origin.model_copy(update={"allow_no_files": True})
            for message in copied.decode().splitlines():
                work.wrote(message)
        with ExitStack() as stack:
            source = stack.enter_context(origin.open(environment))
            is_one_server = isinstance(origin, Remote) and origin.describe() == target.describe()
            destination = source if is_one_server else stack.enter_context(target.open(environment))
            entries = origin.choose(source, ReadRequest(self._pattern, environment, work.run.start.dates, work.note))
            plan = self._plan(entries, source, destination)
            with work.write_lock():
                for entry, path in plan.items():
                    with TemporaryDirectory(dir=work.scratch) as scratch:
                        download_whole(source, entry, copy := Path(scratch) / "copy")
                        self._send(copy, entry, destination, path, work)
                if self.delete_after_transfer:
                    work.run.store.write(mark, "\n".join(work.receipt.written).encode())
                    self._delete(entries, source, work)
        for records in work.batches() if work.step.output_needs else ():
            work.emit(records)

    def _plan(self, entries: list[FileEntry], source: Files, destination: Files) -> dict[FileEntry, str]:
        """Where each file goes. Nothing is copied if one copy would overwrite a source or another copy."""
        sources, senders = {source.address(entry.path) for entry in entries}, dict[str, FileEntry]()
        for entry in entries:
            path = self.destination.path
            path = self.destination.system.locate(path + self._new_name(entry) if path.endswith("/") else path)
            if destination.address(path) in sources:
                raise Stop(f"{entry.path} would be written over the source {path}. Nothing was transferred.")
            if (other := senders.setdefault(path, entry)) != entry:
                raise Stop(
                    f"{other.path} and {entry.path} would both be written to {path}. Nothing was transferred. "
                    "Narrow the source, or end the destination with / to make it a folder."
                )
        return {entry: path for path, entry in senders.items()}

    def _new_name(self, entry: FileEntry) -> str:
        name = posixpath.basename(entry.path)
        name = re.sub(r"(?i)(?<=[^.])\.(pgp|gpg|asc)$", "", name) if self.decryption else name
        return name + self.suffixes

    def _send(self, file: Path, entry: FileEntry, destination: Files, path: str, work: Work) -> None:
        with file.open("rb") as content:
            checksum = hashlib.file_digest(content, "sha256").hexdigest()
        message = f"Copied {entry.path} ({entry.size:,} bytes, SHA-256 {checksum}) to {path}"
        message = redact(f"{message} ({self.destination.system.describe()}).")
        if work.interrupted and message in work.interrupted.written:
            return
        if self.decryption:
            self.decryption.decrypt(file, plain := file.with_name("plain"), entry.path)
            file = plain
        destination.upload(self.pack(file, path, file.parent), path)
        log.info("%s", message)
        work.wrote(message)

    def _delete(self, entries: list[FileEntry], source: Files, work: Work) -> None:
        """A file that has changed since it was listed is a newer delivery, or is the copy under another name."""
        try:
            unchanged = set(source.match(self.source.system.locate(self._pattern)))
        except RcfError as error:
            work.note(f"No source was deleted. {error}")
            return
        for entry in entries:
            try:
                if entry not in unchanged:
                    raise Stop("It has changed since it was read.")
                source.delete(entry.path)
            except RcfError as error:
                work.note(f"{entry.path} was copied, but not deleted. {error}")
