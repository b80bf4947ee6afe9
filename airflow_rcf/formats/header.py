"""Finding a table's header under its title rows, by the columns that the definition reads."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from airflow_rcf.expressions.fields import HIDDEN, find_field
from airflow_rcf.formats.contract import ParseRequest
from airflow_rcf.settings.errors import Stop, nearest, quoted
from airflow_rcf.settings.names import fold

ROWS_SEARCHED = 200
Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    likelihood: tuple[int, ...]
    """Orders the headers that different readings of one file give."""

    def field_names(self, request: ParseRequest) -> list[str]:
        """A name for each column. A blank or repeated one that is not read becomes `#` and its position from 0."""
        counts = Counter(self.cells)
        read = request.folded_names
        for name, count in counts.items():
            if name and count > 1 and (request.reads_all or fold(name) in read):
                raise Stop(
                    f'{request.name}:{self.line}: the header has {count} columns named "{name}". Which is meant?'
                )
        names = [
            name if name and counts[name] == 1 and not name.startswith(HIDDEN) else f"#{at}"
            for at, name in enumerate(self.cells)
        ]
        if missing := [name for name in request.required if find_field(name, names) is None]:
            raise Stop(f"{request.name}:{self.line}: {missing_columns(missing, names)}")
        return names


def missing_columns(missing: Sequence[str], names: Sequence[str]) -> str:
    closest = dict.fromkeys(near for name in missing for near in nearest(name, names, most=3, cutoff=0.3))
    hint = f"The nearest are {quoted(closest)}." if closest else f"There are {quoted(names)}."
    return f"there is no column {quoted(missing)}. {hint}"


def no_header(request: ParseRequest) -> Stop:
    return Stop(f"{request.name} is empty, or has no header in its first {ROWS_SEARCHED} rows.")


def find_header(rows: Sequence[Row], request: ParseRequest, line: int | None = None) -> Header | None:
    """The row that has most of the names read; with none, the first that is as wide as most. None if all are blank."""
    extents = [_extent(row) for row in rows]
    if line is not None and (line > len(rows) or not extents[line - 1]):
        raise Stop(f"{request.name}: headerRow is {line}, and that row is blank or missing.")
    if not any(extents):
        return None
    usual, agreeing = _usual_extent(extents)
    names = request.folded_names

    def merit(at: int) -> tuple[int, bool, int]:
        return len(names & {fold(cell) for cell in rows[at]}), extents[at] >= usual, -at

    filled = [at for at, extent in enumerate(extents) if extent]
    if line or merit(filled[0])[:2] == (len(names), True):
        at = line - 1 if line else filled[0]
    else:
        at = max(filled, key=merit)
    cells = [cell.strip() for cell in rows[at][: extents[at]]]
    return Header(at + 1, cells, (merit(at)[0], agreeing if len(cells) > 1 else 0, len(cells)))


def _extent(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _usual_extent(extents: list[int]) -> tuple[int, int]:
    """How far most rows are filled, and how many are. Titles and notes do not outvote a short table."""
    wide = Counter(extent for extent in extents if extent > 1).most_common(1)
    return wide[0] if wide and wide[0][1] >= min(2, extents.count(1)) else (1, extents.count(1))
