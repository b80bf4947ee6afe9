"""Formats that are stored as text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO, TextIO

import polars as pl
from pydantic import AfterValidator

from airflow_rcf.formats.contract import Parser, ParseRequest
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import setting

LARGEST = 1 << 30


def _known(encoding: str) -> str:
    try:
        "".encode(encoding)
        return codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f'there is no encoding "{encoding}"') from None


Encoding = Annotated[str, AfterValidator(_known)]


class TextParser(Parser):
    encoding: Encoding = setting("How the text is stored, such as `cp1252`.", "utf-8")

    @contextmanager
    def open(self, path: Path, request: ParseRequest) -> Iterator[TextIO]:
        """The text, with its line ends as they are."""
        try:
            with path.open(encoding="utf-8-sig" if self.encoding == "utf-8" else self.encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise Stop(
                f"{request.name} is not {self.encoding} text. Set encoding to what it was saved as, "
                'such as "cp1252" or "utf-16".'
            ) from None


def write_lines(lines: pl.Expr, out: BinaryIO, ending: str = "\n") -> None:
    out.write(pl.select((lines + ending).str.join("")).item().encode())


def refuse_if_large(path: Path, request: ParseRequest) -> None:
    """For the formats that are read whole."""
    if path.stat().st_size > LARGEST:
        raise Stop(f"{request.name} is over {LARGEST >> 30} GB, which is the limit for its format. Have it split.")
