"""How a run ended, in words for someone who was not watching."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO

import polars as pl

from airflow_rcf.expressions.fields import Fields
from airflow_rcf.flows.run import Run
from airflow_rcf.formats.csv import CsvWriter
from airflow_rcf.reporting.problems import as_sentences
from airflow_rcf.reporting.reasons import HEADINGS
from airflow_rcf.reporting.report import Report, StepReport
from airflow_rcf.reporting.wording import change_lines, changes_heading, how_to_approve, origin
from airflow_rcf.runs.start import RunKind
from airflow_rcf.settings.calendars import Dates

_LINES_A_LIST, _LONGEST_LINE = 20, 900
_COUNTS = ("read", "loaded", "skipped", "failed", "pending")
_HOW_TO_MEND = (
    "To mend these records, download them from the run's Dataflow tab, correct them, "
    "and paste them into the Replay field of the DAG's trigger form."
)


@dataclass(frozen=True)
class RunSummary:
    dataflow: str
    dates: Dates
    has_failed: bool
    message: str
    link: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    """Empty where they are not known."""
    flagged: int = 0
    steps: list[StepReport] = field(default_factory=list)
    lists: dict[str, list[str]] = field(default_factory=dict)
    """Lines, by heading."""
    kind: RunKind = "load"
    origin: str | None = None
    has_attention: bool = False
    how_to_approve: str | None = None

    @classmethod
    def of(cls, run: Run, report: Report, link: str) -> "RunSummary":
        problems = report.problems(run.store)
        lists = {
            "Needs attention": _shortened(report.attention[:_LINES_A_LIST], len(report.attention)),
            "What was written": list(_writes(run, report)),
            changes_heading(report): [line[:_LONGEST_LINE] for line in change_lines(report, _LINES_A_LIST)],
        }
        for outcome, heading in HEADINGS.items():
            some = problems.filter(pl.col("outcome") == outcome)
            lines, count = as_sentences(some.head(_LINES_A_LIST).collect()), some.select(pl.len()).collect().item()
            lists[heading] = _shortened(lines, count)
        return cls(
            dataflow=report.dataflow,
            dates=run.start.dates,
            has_failed=report.status == "Errored",
            message=report.message,
            link=link,
            counts=report.counts,
            flagged=report.flagged,
            steps=report.steps,
            lists=lists,
            kind=report.kind,
            origin=origin(report),
            has_attention=bool(report.attention),
            how_to_approve=how_to_approve(report),
        )

    @property
    def status(self) -> str:
        return "Errored" if self.has_failed else "Completed"

    @property
    def _unloaded(self) -> dict[str, int]:
        counts = {"failed": self.counts.get("failed"), "flagged": self.flagged, "pending": self.counts.get("pending")}
        return {name: count for name, count in counts.items() if count}

    @property
    def needs_attention(self) -> bool:
        """Whether the run is mailed although its definition asks for no mail."""
        return self.has_failed or self.has_attention or bool(self._unloaded)

    @property
    def headline(self) -> str:
        counted = "".join(f", {count:,} {name}" for name, count in self._unloaded.items())
        if self.has_attention and not (counted or self.has_failed):
            counted = ", needs attention"
        kind = "" if self.kind == "load" else f" ({self.kind})"
        return f"{self.dataflow} for {self.dates.run_date}{kind}: {self.status}{counted}"

    @property
    def details(self) -> str:
        lists = ("\n  ".join([f"{heading}:", *lines]) for heading, lines in self.lists.items() if lines)
        dates = f"Run date {self.dates.run_date}, file date {self.dates.file_date}."
        advice = _HOW_TO_MEND if self.link and (self.flagged or self.counts.get("failed")) else None
        parts = [self.message, self.origin, *lists, dates, self.how_to_approve, advice, self.link]
        return "\n\n".join(filter(None, parts))

    @property
    def tokens(self) -> dict[str, str]:
        """By folded name."""
        words = {name: getattr(self, name) for name in ("dataflow", "status", "message", "details", "link")}
        return words | {name: str(self.counts.get(name, "?")) for name in _COUNTS}

    def flow_summary(self) -> bytes:
        """A row for each of the run's counts, then one for each output of each processor."""
        rows: list[tuple[str | None, str | None, str, str | None, int | None]] = [
            (None, None, self.status, name, self.counts.get(name)) for name in _COUNTS
        ]
        for step in self.steps:
            outputs: list[tuple[str | None, int | None]] = list(step.outputs.items()) or [(None, None)]
            rows += [(step.name, step.type, step.state, port, count) for port, count in outputs]
        schema = dict.fromkeys(("Processor", "Type", "State", "Flow", "Records"), pl.String)
        out = BytesIO()
        CsvWriter().write([Fields(pl.DataFrame(rows, schema, orient="row"))], list(schema), out)
        return out.getvalue()


def _shortened(lines: list[str], total: int) -> list[str]:
    more = [f"and {total - len(lines):,} more"] if total > len(lines) else []
    return [*(line[:_LONGEST_LINE] for line in lines), *more]


def _writes(run: Run, report: Report) -> Iterator[str]:
    """What each step wrote. A sink waits for all before it, so only the first unfinished one may have written more."""
    unfinished = next((step for step in report.steps if step.state != "finished"), None)
    for step in report.steps:
        yield from (f"{step.name}: {written}" for written in step.written)
        if not run.step(step.key).is_sink:
            continue
        if step is unfinished and step.state == "not run":
            yield f"{step.name} did not finish, and may have written some of its records."
        elif step is unfinished:
            yield (
                f"{step.name} stopped, and its other records are pending." if step.written else f"{step.name} stopped."
            )
        elif not step.written:
            yield f"{step.name} wrote nothing."
