"""A run's report, printed."""

import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec
import polars as pl

from airflow_rcf.cli.terminal import say, show_table
from airflow_rcf.reporting.portfolios import portfolios_of
from airflow_rcf.reporting.reasons import HEADINGS, by_reason, searched_problems
from airflow_rcf.reporting.report import Report
from airflow_rcf.reporting.wording import approval_command, change_lines, changes_heading, origin
from airflow_rcf.store.base import Store

_EXAMPLES, _CHANGES_AFTER_A_RUN, _LINES_A_LIST = 5, 10, 50


def print_json(report: Report, store: Store) -> None:
    problems = report.problems(store).drop("id").collect().write_json()
    sys.stdout.buffer.write(
        msgspec.json.encode({**msgspec.to_builtins(report), "problems": msgspec.Raw(problems)}) + b"\n"
    )


def print_report(report: Report, store: Store, local: Path | None = None) -> None:
    """What someone who has just watched the run needs."""
    _print_outcome(report, local, None if report.is_dry else _CHANGES_AFTER_A_RUN)
    print_reasons(report.problems(store).collect())


def print_full_report(report: Report, store: Store, search: str, local: Path | None = None) -> None:
    """All that the Dataflow tab shows."""
    _print_outcome(report, local, None)
    say(f"Kept in {report.folder}.\n")
    is_plain = len({step.name for step in report.steps}) == len(report.steps)
    names = {step.key: step.name if is_plain else step.key for step in report.steps}
    steps = (
        (
            names[step.key],
            ", ".join(names[key] + ("" if port == "default" else f" ({port})") for key, port in step.inputs),
            ", ".join(f"{count:,}" + ("" if port == "default" else f" {port}") for port, count in step.outputs.items()),
            step.state,
        )
        for step in report.steps
    )
    show_table(("Step", "Reads", "Records out", "State"), steps)
    say()
    _print_list("Files read", [f"{file.name}: {file.records:,} records" for file in report.files])
    portfolios = portfolios_of(report, store)
    _print_list("Portfolios held back", [f"{name}: {reason}" for name, reason in portfolios.held.items()])
    _print_list("Portfolios that would load" if report.is_dry else "Portfolios loaded", portfolios.loaded)
    problems = searched_problems(report, store, search)
    print_reasons(problems, _LINES_A_LIST if search else _EXAMPLES)
    if search and problems.is_empty():
        say(f'No problem matches "{search}".')


def print_reasons(problems: pl.DataFrame, examples: int = _EXAMPLES) -> None:
    outcome = None
    for reason in by_reason(problems, examples):
        if reason.outcome != outcome:
            outcome = reason.outcome
            say(f"{HEADINGS[outcome]}:")
        for one in reason.examples:
            say(f"  {': '.join(filter(None, [one['place'], one['message']]))}")
            if one["cells"]:
                say(f"      {one['cells']}")
        if unshown := reason.count - len(reason.examples):
            say(f"  and {unshown:,} more: {reason.text}")


def _print_outcome(report: Report, local: Path | None, most_changes: int | None) -> None:
    say(f"{report.dataflow}, run date {report.run_date}, file date {report.file_date}: {report.status}")
    if sentence := origin(report):
        say(sentence)
    say(report.message)
    for step in report.steps:
        for written in step.written:
            if written not in report.message:
                say(f"  {step.name}: {written}")
    changes = change_lines(report, most_changes)
    if changes or report.is_dry:
        say("\n  ".join([f"{changes_heading(report)}:", *(changes or ["Nothing."])]))
    _print_list("Needs attention", report.attention)
    if command := approval_command(report, local):
        say(f"To apply the held changes: {command}")


def _print_list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        more = [f"and {len(lines) - _LINES_A_LIST:,} more"] if lines[_LINES_A_LIST:] else []
        say("\n  ".join([f"{heading}:", *lines[:_LINES_A_LIST], *more]))
