"""Lays a run's steps out from left to right, with the records that passed along each flow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from airflow_rcf.reporting.report import StepReport

HEIGHT, _ROW, _GAP, _MARGIN, _LETTER = 46, 66, 30, 4, 6.8
_LONGEST_NAME = 28
Failures = Mapping[tuple[str, int], int]
"""Counts, by the name of the step that failed the records and the number of the one that read them."""


@dataclass
class Box:
    step: StepReport
    name: str
    failed: int
    sources: set[int]
    """The numbers of the steps behind it, which tell apart steps of one name in different tasks."""
    column: int
    row: int
    x: float = 0
    width: float = 0

    @property
    def task(self) -> str:
        return self.step.key.partition(".")[0][:_LONGEST_NAME]

    @property
    def y(self) -> float:
        return _level(self.row) - HEIGHT / 2


@dataclass(frozen=True)
class Arrow:
    path: str
    count: str
    port: str
    x: float
    y: float


@dataclass(frozen=True)
class Diagram:
    boxes: list[Box]
    arrows: list[Arrow]
    width: float
    height: float
    box_height: float = HEIGHT


@dataclass(frozen=True)
class _Flow:
    start: Box
    end: Box
    port: str
    row: int
    """Where it runs, clear of the boxes that it passes."""

    @property
    def labels(self) -> tuple[str, str]:
        """Its count, and its output's name where that is not plain."""
        outputs = self.start.step.outputs
        number = f"{outputs.get(self.port, 0):,}" if self.start.step.state == "finished" else ""
        return number, "" if self.port in ("default", "resolved") else self.port


def draw(steps: Sequence[StepReport], failures: Failures) -> Diagram:
    boxes, flows = _arrange(steps, failures)
    x, ends = float(_MARGIN), {}
    for column in range(max(box.column for box in boxes) + 1):
        own = [box for box in boxes if box.column == column]
        width = max(80, *(max(len(box.name), len(box.task)) * _LETTER + 14 for box in own))
        for box in own:
            box.x, box.width = x, width
        labels = [label for flow in flows if flow.start.column == column for label in flow.labels]
        x = ends[column] = x + width + _GAP + max(map(len, labels), default=0) * _LETTER
    rows = max([*(box.row for box in boxes), *(flow.row for flow in flows)]) + 1
    return Diagram(
        boxes, [_arrow(flow, ends) for flow in flows], x - _GAP + _MARGIN, _level(rows - 1) + HEIGHT / 2 + _MARGIN
    )


def _arrange(steps: Sequence[StepReport], failures: Failures) -> tuple[list[Box], list[_Flow]]:
    boxes: dict[str, Box] = {}
    flows: list[_Flow] = []
    taken: set[tuple[int, int]] = set()

    def claim(columns: range, least: int) -> int:
        row = next(row for row in count(least) if not any((column, row) in taken for column in columns))
        taken.update((column, row) for column in columns)
        return row

    for number, step in enumerate(steps, 1):
        feeders = [(boxes[key], port) for key, port in step.inputs]
        column = max((box.column + 1 for box, _ in feeders), default=0)
        # A second output, such as `unresolved`, drops below the main line. A source begins a new one.
        below = max((row + 1 for _, row in taken), default=0)
        least = min((box.row + (port in ("unresolved", "failed")) for box, port in feeders), default=below)
        name = step.name if len(step.name) <= _LONGEST_NAME else f"{step.name[: _LONGEST_NAME - 1]}…"
        sources = {number}.union(*(box.sources for box, _ in feeders))
        failed = sum(failures.get((step.name, source), 0) for source in sources)
        boxes[step.key] = box = Box(step, name, failed, sources, column, claim(range(column, column + 1), least))
        for start, port in feeders:
            passed = range(start.column + 1, column)
            flows.append(_Flow(start, box, port, claim(passed, start.row) if passed else max(start.row, box.row)))
    return list(boxes.values()), flows


def _arrow(flow: _Flow, ends: Mapping[int, float]) -> Arrow:
    start, end = flow.start, flow.end
    left, turn, lane = start.x + start.width, ends[start.column], _level(flow.row)
    path = f"M{left:.0f} {_level(start.row)} {_bend(left, _level(start.row), left + 10, lane)} H{end.x - 18:.0f}"
    path += f" {_bend(end.x - 18, lane, end.x - 8, _level(end.row))} H{end.x:.0f}"
    return Arrow(
        path, *flow.labels, x=(left + turn) / 2 + 4 * (flow.row > start.row) - 5 * (flow.row != end.row), y=lane
    )


def _bend(x1: float, y1: float, x2: float, y2: float) -> str:
    return f"C{x2:.0f} {y1} {x1:.0f} {y2} {x2:.0f} {y2}"


def _level(row: int) -> float:
    return _MARGIN + HEIGHT / 2 + row * _ROW
