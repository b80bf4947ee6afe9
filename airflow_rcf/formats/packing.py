"""Compressing and encrypting a file that is to be sent."""

import gzip
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Literal

from airflow_rcf.formats.pgp import Encryption
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings, Validation

PackingStep = Literal["Gzip", "Zip", "Pgp"]
_SUFFIXES = {"Gzip": (".gz",), "Zip": (".zip",), "Pgp": (".pgp", ".gpg", ".asc")}


class Packing(Settings):
    transform_pipeline: list[PackingStep] = setting("How to pack each file, in order.", [])
    encryption: Encryption | None = setting("The keys for the step `Pgp`.", None, also=("pgp",))

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if "Pgp" in self.transform_pipeline:
            self.require(validation, "for the step Pgp", "encryption")
        elif self.encryption:
            validation.error(self.place("encryption"), 'Nothing would be encrypted. Add Pgp to "transformPipeline".')

    @property
    def suffixes(self) -> str:
        return "".join(_SUFFIXES[step][0] for step in self.transform_pipeline)

    def pack(self, source: Path, name: str, scratch: Path, suffix: str = "") -> Path:
        """The file after each step in turn. A zip's member is named after `name`, with `suffix` if it lacks one."""
        for at, step in enumerate(self.transform_pipeline):
            packed = Path(tempfile.mkdtemp(dir=scratch)) / "packed"
            if step == "Gzip":
                _gzip(source, packed)
            elif step == "Zip":
                _zip(source, packed, _name_before(self.transform_pipeline[at:], name, "" if at else suffix))
            else:
                assert self.encryption
                self.encryption.encrypt(source, packed)
            source = packed
        return source


def _name_before(steps: Sequence[PackingStep], name: str, suffix: str) -> str:
    path = PurePosixPath(name)
    for step in reversed(steps):
        path = path.with_suffix("") if path.suffix.lower() in _SUFFIXES[step] else path
    return path.name if path.suffix else path.name + suffix


def _gzip(source: Path, to: Path) -> None:
    """No name or time is stored, so that a rerun gives the same bytes."""
    with source.open("rb") as plain, to.open("wb") as out, gzip.GzipFile("", "wb", 6, out, mtime=0) as packed:
        shutil.copyfileobj(plain, packed)


def _zip(source: Path, to: Path, name: str) -> None:
    member = zipfile.ZipInfo(name)
    member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, source.stat().st_size
    member.external_attr = 0o100644 << 16
    with source.open("rb") as plain, zipfile.ZipFile(to, "w") as archive, archive.open(member, "w") as packed:
        shutil.copyfileobj(plain, packed)
