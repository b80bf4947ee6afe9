"""A `.gz` or `.zip` file is read as what it holds."""

import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from pathlib import Path, PurePosixPath
from typing import IO

from airflow_rcf.settings.errors import Stop

ALWAYS_ALLOWED = 256 << 20
GREATEST_RATIO = 200
MOST_MEMBERS = 10_000
DEEPEST = 3
DAMAGED = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)
_WORKBOOKS = (".xlsx", ".xlsm")


def unpacked(path: Path, name: str, scratch: Path) -> Iterator[tuple[str, Path]]:
    """The name to show and a local copy of each file that this one holds, or else the file itself."""
    yield from _Unpacking(path, scratch).contents(path, name, 0)


def allowance(path: Path) -> int:
    """How many bytes a compressed file may expand to."""
    return max(ALWAYS_ALLOWED, GREATEST_RATIO * path.stat().st_size)


def too_large(name: str) -> Stop:
    return Stop(
        f"{name} expands to over {ALWAYS_ALLOWED >> 20} MB and over {GREATEST_RATIO} times its size, which is the "
        "limit. If it is sound, have it sent uncompressed."
    )


class _Unpacking:
    """Archives within archives share the outermost one's limits."""

    def __init__(self, path: Path, scratch: Path) -> None:
        self._scratch, self._bytes_left, self._members_left = scratch, allowance(path), MOST_MEMBERS

    def contents(self, path: Path, name: str, depth: int) -> Iterator[tuple[str, Path]]:
        with path.open("rb") as file:
            start = file.read(263)
        if start[257:] in (b"ustar\0", b"ustar "):
            raise Stop(f"{name} is a tar archive. Only .gz and .zip are unpacked.")
        try:
            if start.startswith(b"\x1f\x8b"):
                with gzip.open(path) as stream:
                    held = [(name, self._copy(stream, name))]
            elif start.startswith((b"PK\x03\x04", b"PK\x05\x06")) and not _is_workbook(path, name):
                held = self._unzip(path, name)
            else:
                held = None
        except DAMAGED as error:
            raise Stop(f"{name} is a damaged or cut-off archive ({error}). Have it sent again.") from None
        if held is None:
            yield name, path
        elif depth == DEEPEST:
            raise Stop(f"{name} is within {DEEPEST} archives already, which is the limit.")
        for inner_name, inner in held or ():
            yield from self.contents(inner, inner_name, depth + 1)

    def _unzip(self, path: Path, name: str) -> list[tuple[str, Path]]:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if _is_content(member.filename)]
            self._members_left -= len(members)
            if not members:
                raise Stop(f"{name} is an archive with no file in it.")
            if self._members_left < 0:
                raise Stop(f"{name} holds over {MOST_MEMBERS} files, which is the limit.")
            if sum(member.file_size for member in members) > self._bytes_left:
                raise too_large(name)
            if any(member.flag_bits & 1 for member in members):
                raise Stop(f"{name} is protected by a password, which is not supported. Use PGP.")
            if any(member.header_offset < 0 for member in members):
                raise zipfile.BadZipFile("part of it is missing")
            held = []
            for member in members:
                with archive.open(member) as stream:
                    held.append((f"{name}/{member.filename}", self._copy(stream, name)))
            return held

    def _copy(self, stream: IO[bytes] | BufferedIOBase, name: str) -> Path:
        """A member's name is only shown. It is never used as a path."""
        self._scratch.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as copy:
            while block := stream.read(1 << 20):
                self._bytes_left -= len(block)
                if self._bytes_left < 0:
                    raise too_large(name)
                copy.write(block)
        return Path(copy.name)


def _is_workbook(path: Path, name: str) -> bool:
    if name.lower().endswith(_WORKBOOKS):
        return True
    with zipfile.ZipFile(path) as archive:
        return not {"[Content_Types].xml", "xl/workbook.xml", "mimetype"}.isdisjoint(archive.namelist())


def _is_content(member: str) -> bool:
    """Not a folder, nor what macOS and Windows add to one."""
    path = PurePosixPath(member)
    return not member.endswith("/") and "__MACOSX" not in path.parts and path.name not in (".DS_Store", "Thumbs.db")
