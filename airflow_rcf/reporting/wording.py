"""What the terminal, the mail and the page all say of a report."""

import shlex
from pathlib import Path

from airflow_rcf.reporting.report import Report

_KINDS = {"load": "run", "replay": "replay", "approval": "approval", "undo": "undo", "history": "history search"}


def origin(report: Report) -> str | None:
    """Such as `Approval of runs/trades/monday, by ann. Reason: Checked`. An ordinary load has none."""
    if report.kind == "load" and not (report.forced or report.reason):
        return None
    what = f"{'forced ' if report.forced else ''}{_KINDS[report.kind]}".capitalize()
    about = f" of {report.about}" if report.about else ""
    user = f", by {report.user}" if report.user else ""
    return f"{what}{about}{user}." + (f" Reason: {report.reason}" if report.reason else "")


def changes_heading(report: Report) -> str:
    if report.kind == "history":
        return "History"
    return "What would change" if report.is_dry else "What changed"


def change_lines(report: Report, most: int | None = None) -> list[str]:
    """Each entity's counts, and then the `most` first changes in words."""
    lines = []
    for entity in report.plan | report.held:
        counts = report.plan.get(entity, {}) | {"held": report.held.get(entity, 0)}
        if counted := ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count):
            lines.append(f"{entity[0].upper()}{entity[1:]}: {counted}.")
    listed = report.changes[:most]
    more = ["and more, which the run's report lists"] if len(listed) < len(report.changes) else []
    return [*lines, *(" ".join(change.splitlines()) for change in listed), *more]


def approval_command(report: Report, local: Path | None = None) -> str | None:
    """The command that applies the run's held changes, if it has any."""
    if not report.held or report.is_dry:
        return None
    return f"rcf approve {report.folder} --reason TEXT" + (f" --local {shlex.quote(str(local))}" if local else "")


def how_to_approve(report: Report) -> str | None:
    """For those who come from Airflow."""
    command = approval_command(report)
    return command and (
        f"To apply the held changes, trigger the DAG with {report.folder} in the form's Approve field, and a Reason. "
        f"Or run: {command}"
    )
