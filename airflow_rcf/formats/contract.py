"""What a format must do."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar

import polars as pl

from airflow_rcf.expressions.errors import Errors
from airflow_rcf.expressions.fields import PARSED_NUMBER, Fields
from airflow_rcf.expressions.numbers import NUMBER
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import fold
from airflow_rcf.settings.registry import Registry

LINE = "rcf:line"
"""UInt32: where the record is in its file. In a table, the row as a spreadsheet would number it."""
FAULT = "rcf:fault"
"""Why the record could not be read, or null. None of a faulty record's fields is trusted."""
EXTRA = "rcf:extra"
"""A faulty row's cells beyond the header's last, as one text. Few batches have this column."""
BATCH = 20_000
"""How many records a parser holds as Python objects at once."""


@dataclass(frozen=True)
class ParseRequest:
    """What a parser is told about the file and the fields that the definition reads."""

    name: str
    required: Sequence[str] = ()
    """Nothing but this file can supply these."""
    wanted: Sequence[str] = ()
    """These may come from here or from elsewhere."""
    reads_all: bool = False
    warn: Callable[[str], None] = lambda message: None
    lists_only_changes: Callable[[], None] = lambda: None
    """Called when the file says that it is no whole picture, and is not meant to be."""

    @property
    def folded_names(self) -> set[str]:
        return {fold(name) for name in (*self.required, *self.wanted)}

    def parsed_numbers(self, numerals: Mapping[str, pl.Series]) -> list[pl.Series]:
        """Columns that keep `decimalSeparator` from applying to numbers that the format itself spells with a point."""
        read = self.folded_names
        return [
            texts.cast(NUMBER, strict=False).alias(PARSED_NUMBER + name)
            for name, texts in numerals.items()
            if fold(name) in read
        ]


class CutOff(Stop):
    """Raised by a parser after its last whole record, when the file is known to lack the rest."""


class Parser(Settings):
    has_columns: ClassVar[bool] = True
    """Whether the file states its fields, so that a missing one is a fault rather than an empty value."""
    selected_by: ClassVar[tuple[str, ...]] = ()
    """The settings that choose which part of a file is read."""

    @abstractmethod
    def read(self, path: Path, request: ParseRequest) -> Iterator[pl.DataFrame]:
        """Batches of records: text fields, null where empty, with `LINE` and, if need be, `FAULT`.

        A file that cannot be read at all raises `Stop`.
        """


class Writer(Settings):
    suffix: ClassVar[str] = ".txt"

    @abstractmethod
    def write(self, batches: Iterable[Fields], names: Sequence[str], out: BinaryIO) -> None:
        """Write these fields of these records."""

    def objections(self, records: Fields, names: Sequence[str]) -> Errors:
        """Why a record cannot be written in this format."""
        return None


PARSERS: Registry[Parser] = Registry("parser", "airflow_rcf.formats", Parser)
WRITERS: Registry[Writer] = Registry("output format", "airflow_rcf.formats", Writer)
