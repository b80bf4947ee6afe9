"""Printing. Text from users' files stays text: it cannot steer the terminal."""

import re
import sys
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, redirect_stdout

from airflow_rcf.settings.secrets import redact

SOUND, ERRORED, BAD_CALL, INTERRUPTED = 0, 1, 2, 130
"""Exit statuses."""
AddCommand = Callable[..., ArgumentParser]
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", redact(text))


def say(text: str = "") -> None:
    print(printable(text))


def print_error(text: str) -> None:
    print(printable(text), file=sys.stderr)


def logs_aside() -> AbstractContextManager[object]:
    """Airflow and its hooks log to standard output, which is kept for a command's result."""
    return redirect_stdout(sys.stderr)


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str | None]], right: Sequence[str] = ()) -> None:
    """`right` names the columns that hold numbers. No cell is cut, however narrow the terminal."""
    lines = [list(headings), *([printable(cell or "").replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        cells = zip(headings, line, widths, strict=True)
        print(
            "  ".join(cell.rjust(width) if name in right else cell.ljust(width) for name, cell, width in cells).rstrip()
        )
