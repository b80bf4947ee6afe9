"""The errors that users see. An error's class decides whether Airflow retries."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches


class RcfError(Exception):
    """A fault with a message for the user. It is shown without a traceback."""


class Stop(RcfError):
    """A fault that a retry cannot mend."""


class Transient(RcfError):
    """A fault that may pass, such as a dropped connection or a file that is late."""


@dataclass(frozen=True, order=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, order=True)
class Diagnostic:
    place: Place
    message: str
    is_error: bool = True

    def __str__(self) -> str:
        return f"{self.place}: {'' if self.is_error else 'warning: '}{self.message}"


class DefinitionError(Stop):
    """Everything that is wrong with one definition."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = sorted(set(diagnostics))
        super().__init__("\n".join(map(str, self.diagnostics)))


def is_interrupt(error: BaseException | None) -> bool:
    """Whether Ctrl-C is behind the error. DuckDB raises its own error in place of `KeyboardInterrupt`."""
    while error is not None:
        if isinstance(error, KeyboardInterrupt) or (type(error), str(error)) == (RuntimeError, "Query interrupted"):
            return True
        error = error.__cause__ or error.__context__
    return False


def nearest(name: str, known: Iterable[str], most: int = 1, cutoff: float = 0.5) -> list[str]:
    spellings = {candidate.lower(): candidate for candidate in known}
    return [spellings[match] for match in get_close_matches(name.lower(), spellings, most, cutoff)]


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no name is close."""
    return "".join(f' Did you mean "{match}"?' for match in nearest(name, known))


def quoted(names: Iterable[object], most: int = 10) -> str:
    listed = [f'"{name}"' for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
