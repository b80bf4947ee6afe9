"""What the commands that make a run have in common."""

import getpass
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from airflow_rcf.cli.arguments import chosen_store
from airflow_rcf.cli.reporting import print_json, print_report
from airflow_rcf.cli.terminal import BAD_CALL, ERRORED, INTERRUPTED, SOUND, logs_aside, print_error, printable
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.notifications.dispatch import send_notification_steps
from airflow_rcf.reporting.report import Report, write_report
from airflow_rcf.reporting.unfinished import journal_writes
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.find import find_target
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.runtime.retention import apply_retention
from airflow_rcf.runtime.start import start_run, stored_dataflow
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop


def run_remedy(options: Namespace, is_undo: bool, asked: Options) -> int:
    """Approve or undo the chosen run, with the definition as that run stored it."""
    with logs_aside():
        target = find_target(chosen_store(options), options.run, is_undo)
        start = target.read_start()
        dataflow = stored_dataflow(start, Path())
    asked = replace(asked, undo=target.key) if is_undo else replace(asked, approve=target.key)
    return run_and_print(dataflow, start.dates, asked, options)


def run_and_print(dataflow: Dataflow, dates: Dates, asked: Options, options: Namespace, wait_seconds: int = 0) -> int:
    """Make the run, print its report, and give the exit status."""
    with logs_aside():
        run_id = f"cli_{datetime.now(UTC):%Y%m%dT%H%M%S_%f}"
        asked = replace(asked, user=_login(), reason=options.reason)
        run = start_run(dataflow, chosen_store(options), run_id, dates, asked, options.local)
        try:
            report, status = _run_to_end(run, wait_seconds)
        except (OSError, Stop) as error:
            print_error(f"The run's report could not be written, and some records may have been loaded: {error}")
            return ERRORED
        if status != BAD_CALL:
            send_notification_steps(run, report)
        if not options.local:
            apply_retention(run)
    if options.json:
        print_json(report, run.store)
    elif status == BAD_CALL:
        print_error(report.message)
    else:
        print_report(report, run.store, options.local)
    return status


def _run_to_end(run: Run, wait_seconds: int) -> tuple[Report, int]:
    try:
        with _progress(len(run.steps)) as on_start:
            report = run_all(run, on_start, wait_seconds=wait_seconds)
    except KeyboardInterrupt:
        why = " ".join(["The run was interrupted.", *journal_writes(run.folder, run.start)])
        return write_report(run, why), INTERRUPTED
    if report.is_refused:
        return report, BAD_CALL
    return report, SOUND if report.status == "Completed" else ERRORED


def _login() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Sequence[Step]], None]]:
    if not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    text = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), text)
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("", total=total)
        yield lambda steps: progress.update(
            task, completed=steps[0].number - 1, description=printable(", ".join(step.name for step in steps))
        )
