"""Copies or moves files."""

import hashlib
import logging
import posixpath
import re
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from airflow_rcf.connectors.contract import ReadRequest, Remote
from airflow_rcf.connectors.files import FileEntry, Files, Location, download_whole
from airflow_rcf.flows.action import Action
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.formats.packing import Packing
from airflow_rcf.formats.pgp import Decryption
from airflow_rcf.settings.errors import RcfError, Stop
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.secrets import redact

log = logging.getLogger(__name__)


class Transfer(Packing, Action):
    """Copies or moves files without parsing them, and logs each one's size and checksum."""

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

    def act(self, ctx: SinkContext, write_lock: AbstractContextManager[None]) -> None:
        origin, target = self.source.system, self.destination.system
        sent = ctx.written_before
        copied = ctx.checkpoint.read_text().splitlines()
        if copied:  # an earlier attempt may have deleted the sources
            origin = origin.model_copy(update={"allow_no_files": True})
        messages = [*sent, *copied]
        for message in messages:
            ctx.wrote(message)
        with ExitStack() as stack:
            source = stack.enter_context(origin.open(ctx.environment))
            is_one_server = isinstance(origin, Remote) and origin.describe() == target.describe()
            destination = source if is_one_server else stack.enter_context(target.open(ctx.environment))
            entries = origin.choose(source, ReadRequest(self._pattern, ctx.environment, ctx.dates, ctx.note))
            plan = self._plan(entries, source, destination)
            with write_lock:
                for entry, path in plan.items():
                    with TemporaryDirectory(dir=ctx.scratch) as scratch:
                        copy = Path(scratch) / "copy"
                        download_whole(source, entry, copy)
                        message = self._describe(copy, entry, path)
                        # The other side may have taken a file already, so a retry does not send it again.
                        if message not in sent:
                            self._send(copy, entry, destination, path)
                            log.info("%s", message)
                            ctx.wrote(message)
                            messages.append(message)
                if self.delete_after_transfer:
                    ctx.checkpoint.write_text("\n".join(dict.fromkeys(messages)))
                    self._delete(entries, source, ctx)

    def _plan(self, entries: list[FileEntry], source: Files, destination: Files) -> dict[FileEntry, str]:
        """Where each file goes. Nothing is copied if one copy would overwrite a source or another copy."""
        sources, senders = {source.address(entry.path) for entry in entries}, dict[str, FileEntry]()
        for entry in entries:
            path = self.destination.path
            path = self.destination.system.locate(path + self._new_name(entry) if path.endswith("/") else path)
            if destination.address(path) in sources:
                raise Stop(f"{entry.path} would be written over the source {path}. Nothing was transferred.")
            other = senders.setdefault(path, entry)
            if other != entry:
                raise Stop(
                    f"{other.path} and {entry.path} would both be written to {path}. Nothing was transferred. "
                    "Narrow the source, or end the destination with / to make it a folder."
                )
        return {entry: path for path, entry in senders.items()}

    def _new_name(self, entry: FileEntry) -> str:
        name = posixpath.basename(entry.path)
        name = re.sub(r"(?i)(?<=[^.])\.(pgp|gpg|asc)$", "", name) if self.decryption else name
        return name + self.suffixes

    def _describe(self, file: Path, entry: FileEntry, path: str) -> str:
        with file.open("rb") as content:
            checksum = hashlib.file_digest(content, "sha256").hexdigest()
        message = f"Copied {entry.path} ({entry.size:,} bytes, SHA-256 {checksum}) to {path}"
        return redact(f"{message} ({self.destination.system.describe()}).")

    def _send(self, file: Path, entry: FileEntry, destination: Files, path: str) -> None:
        if self.decryption:
            plain = file.with_name("plain")
            self.decryption.decrypt(file, plain, entry.path)
            file = plain
        destination.upload(self.pack(file, path, file.parent), path)

    def _delete(self, entries: list[FileEntry], source: Files, ctx: StepContext) -> None:
        """A file that has changed since it was listed is a newer delivery, or is the copy under another name."""
        try:
            unchanged = set(source.match(self.source.system.locate(self._pattern)))
        except RcfError as error:
            ctx.note(f"No source was deleted. {error}")
            return
        for entry in entries:
            try:
                if entry not in unchanged:
                    raise Stop("It has changed since it was read.")
                source.delete(entry.path)
            except RcfError as error:
                ctx.note(f"{entry.path} was copied, but not deleted. {error}")
