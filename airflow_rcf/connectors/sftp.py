"""An SFTP server."""

import posixpath
import socket
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from stat import S_ISDIR, S_ISLNK, S_ISREG
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from airflow_rcf.connectors.contract import Remote
from airflow_rcf.connectors.environment import Environment
from airflow_rcf.connectors.files import FileConnector, FileEntry, Files
from airflow_rcf.settings.errors import RcfError, Stop, Transient
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.secrets import connection

if TYPE_CHECKING:
    from paramiko import SFTPClient, SSHClient

_CONNECT_SECONDS, _SILENT_SECONDS = 30, 120
_BLOCK, _MOST_AHEAD = 32768, 64


class Sftp(Remote, FileConnector):
    """An SFTP server. Its host key is checked against the connection's `host_key` extra, or `known_hosts`."""

    connection_id: str = setting("An Airflow connection of type `sftp`.", "sftp_default")

    @contextmanager
    def open(self, environment: Environment) -> Iterator[Files]:
        ssh, account = self._log_in()
        with closing(ssh):
            transport = ssh.get_transport()
            assert transport
            if isinstance(transport.sock, socket.socket):
                # Otherwise a small request waits for the last one's acknowledgement.
                transport.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with _explained(self.describe(), "start SFTP"):
                client = ssh.open_sftp()
            client.sock.settimeout(_SILENT_SECONDS)
            yield _Server(client, account, self.describe())

    def _log_in(self) -> tuple["SSHClient", str]:
        from airflow.providers.ssh.hooks.ssh import SSHHook
        from airflow.sdk.exceptions import AirflowException
        from paramiko import SSHException

        extra = connection(self.connection_id).extra_dejson
        try:
            # One attempt: repeating a wrong password locks accounts, and Airflow retries the rest.
            hook = SSHHook(self.connection_id, conn_retry_attempts=1)
        except (AirflowException, SSHException, ValueError) as error:
            raise Stop(f"The {self.describe()} cannot be used: {error}") from None
        hook.conn_timeout = hook.conn_timeout or _CONNECT_SECONDS
        hook.compress = hook.compress and "compress" in extra
        account = f"{hook.username}@{hook.remote_host}:{hook.port}"
        try:
            return hook.get_conn(), account
        except (SSHException, OSError, EOFError) as error:
            raise self._refusal(error, account) from None

    def _refusal(self, error: Exception, account: str) -> RcfError:
        from paramiko import AuthenticationException, BadHostKeyException

        start = f"The {self.describe()} ({account})"
        if isinstance(error, BadHostKeyException):
            return Stop(
                f"{start} met a different host key, {error.key.fingerprint}. "
                'If the server\'s owner confirms it, change the extra "host_key".'
            )
        if "known_hosts" in str(error):
            return Stop(f'{start} does not know the host key. Get it from the owner, and set the extra "host_key".')
        is_refused = isinstance(error, AuthenticationException) and not str(error).endswith(("timeout.", "EOF"))
        if is_refused or "No authentication methods" in str(error):
            return Stop(f"{start} was refused. Check its login, and its password or key.")
        if isinstance(error, FileNotFoundError):
            return Stop(f'{start} has no key at {error.filename}. Check the extra "key_file".')
        return Transient(f"{start} could not connect: {str(error) or 'the line dropped'}. Check its host and port.")


@contextmanager
def _explained(system: str, doing: str) -> Iterator[None]:
    from paramiko import SFTPError, SSHException

    try:
        yield
    except PermissionError:
        raise Stop(f"The {system} may not {doing}. Check the path, and the account's rights.") from None
    except (OSError, EOFError, SSHException, SFTPError) as error:
        raise Transient(f"The {system} could not {doing}: {str(error).rstrip(': ') or 'the line dropped'}.") from None


class _Server(Files):
    def __init__(self, client: "SFTPClient", account: str, system: str) -> None:
        self._client, self._account, self._system = client, account, system
        self._folders = {"", "/"}

    def entries(self, folder: str, prefix: str) -> list[FileEntry]:
        found = []
        with _explained(self._system, f"list {folder or '.'}"), suppress(FileNotFoundError):
            for facts in self._client.listdir_attr(folder or "."):
                if not facts.filename.startswith(prefix) or "/" in facts.filename:
                    continue
                path = posixpath.join(folder, facts.filename)
                with suppress(FileNotFoundError):
                    facts = self._client.stat(path) if S_ISLNK(facts.st_mode or 0) else facts
                    if not facts.st_mode or S_ISREG(facts.st_mode) or S_ISDIR(facts.st_mode):
                        modified = datetime.fromtimestamp(facts.st_mtime or 0, UTC)
                        found.append(FileEntry(modified, path, facts.st_size or 0, S_ISDIR(facts.st_mode or 0)))
        return found

    def has_folder(self, folder: str) -> bool:
        with _explained(self._system, f"look for {folder}"):
            return self._exists(folder or ".")

    def address(self, path: str) -> str:
        folder, name = posixpath.split(path)
        with _explained(self._system, f"look for {folder}"), suppress(FileNotFoundError):
            folder = self._client.normalize(folder or ".")
        return f"sftp://{self._account}{posixpath.join(folder, name)}"

    def download(self, path: str, to: Path) -> None:
        with to.open("wb") as out:
            out.writelines(self._blocks(path))

    def _blocks(self, path: str) -> Iterator[bytes]:
        """Apart from the writing, so that a full disk is not blamed on the server."""
        with _explained(self._system, f"read {path}"), self._client.open(path, "rb") as remote:
            yield from _Prefetch(self._client, remote.handle)

    def upload(self, source: Path, path: str) -> None:
        folder = posixpath.dirname(path)
        partial = posixpath.join(folder, f".{uuid4().hex}.part")
        try:
            with _explained(self._system, f"write {path}"):
                self._make_folder(folder)
                self._client.put(str(source), partial)
                self._rename(partial, path)
        except RcfError:
            with suppress(RcfError):
                self.delete(partial)
            raise

    def delete(self, path: str) -> None:
        with _explained(self._system, f"delete {path}"):
            self._client.remove(path)

    def _exists(self, path: str) -> bool:
        try:
            self._client.stat(path)
        except FileNotFoundError:
            return False
        return True

    def _make_folder(self, folder: str) -> None:
        if folder not in self._folders and not self._exists(folder):
            self._make_folder(posixpath.dirname(folder))
            self._client.mkdir(folder)
        self._folders.add(folder)

    def _rename(self, partial: str, path: str) -> None:
        try:
            self._client.posix_rename(partial, path)
        except OSError:
            # Without OpenSSH's extension a rename cannot replace, so the old file steps aside until it is done.
            if not self._exists(path):
                self._client.rename(partial, path)
                return
            if S_ISDIR(self._client.stat(path).st_mode or 0):
                raise Stop(f"{path} is a folder ({self._system}). Give the file's own name.") from None
            old = f"{partial}.tmp"
            self._client.rename(path, old)
            try:
                self._client.rename(partial, path)
            except OSError:
                self._client.rename(old, path)
                raise
            self._client.remove(old)


class _Prefetch:
    """A file's blocks, in order, with several requests on the way at once.

    Paramiko's own read-ahead can lose a race with its thread, and then fetches the file twice and holds it in memory.
    """

    def __init__(self, client: Any, handle: Any) -> None:
        self._client, self._handle = client, handle
        self._replies: dict[int, tuple[int, Any]] = {}

    def __iter__(self) -> Iterator[bytes]:
        asked: deque[tuple[int, int, int]] = deque()
        offsets, window = count(0, _BLOCK), 1
        while True:
            while len(asked) < window:
                asked.append(self._ask(next(offsets), _BLOCK))
            number, offset, length = asked.popleft()
            block = self._answer(number)
            if not block:
                return
            yield block
            if len(block) < length:
                asked.appendleft(self._ask(offset + len(block), length - len(block)))
            else:
                window = min(window * 2, _MOST_AHEAD)

    def _ask(self, offset: int, length: int) -> tuple[int, int, int]:
        from paramiko.sftp import CMD_READ, int64

        return self._client._async_request(self, CMD_READ, self._handle, int64(offset), length), offset, length

    def _async_response(self, kind: int, message: Any, number: int) -> None:
        """Called by paramiko."""
        self._replies[number] = kind, message

    def _answer(self, number: int) -> bytes:
        from paramiko.sftp import CMD_DATA

        while number not in self._replies:
            self._client._read_response()
        kind, message = self._replies.pop(number)
        if kind == CMD_DATA:
            return bytes(message.get_string())
        with suppress(EOFError):
            self._client._convert_status(message)
        return b""
