"""rcf run"""

import re
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_rcf.cli.arguments import chosen_store, day
from airflow_rcf.cli.terminal import AddCommand, logs_aside, print_error, printable
from airflow_rcf.settings.errors import Stop

if TYPE_CHECKING:
    from airflow_rcf.flows.step import Step


def add_to(add_command: AddCommand) -> None:
    parser = add_command("run", help="run a definition in this process")
    parser.add_argument("definition", type=Path, metavar="DEFINITION")
    parser.add_argument("--local", type=Path, metavar="DIR", help="use the local book in DIR, made if absent")
    parser.add_argument("--run-date", type=day, metavar="DATE", help="the close of business to load")
    parser.add_argument("--file-date", type=day, metavar="DATE", help="the day of the run; by default, today")
    parser.add_argument("--row-limit", type=_count, metavar="N", help="read at most N records from each source")
    parser.add_argument("--force", action="store_true", help="write over later runs, or load an old file again")
    parser.add_argument("--dry-run", action="store_true", help="write nothing, and show what would change")
    parser.add_argument("--replay", type=Path, metavar="CSV", help="load the mended records of rcf failed")
    parser.add_argument(
        "--set", type=_override, action="append", default=[], metavar="PROCESSOR:KEY=VALUE", help="tune this run"
    )
    parser.add_argument("--wait", type=_count, metavar="MINUTES", help="wait this long for marker files")
    parser.add_argument("--json", action="store_true", help="print only the report, as JSON")
    parser.set_defaults(command=run)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def _override(text: str) -> tuple[str, str]:
    match = re.fullmatch("(.+:[^=]+)=(.*)", text)
    if not match:
        raise ArgumentTypeError(f'"{text}" is not like Ingest-1:settleSeconds=0')
    return match[1], match[2]


def _mended(path: Path | None) -> str | None:
    try:
        return (path.read_text(encoding="utf-8-sig") or "\n") if path else None
    except UnicodeError:
        raise Stop(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None


def run(options: Namespace) -> int:
    from airflow_rcf.cli.reporting import print_json, print_report
    from airflow_rcf.notifications.dispatch import send_notification_steps
    from airflow_rcf.runs.start import Options
    from airflow_rcf.runtime.in_process import run_all
    from airflow_rcf.runtime.load import load_dataflow
    from airflow_rcf.runtime.retention import apply_retention
    from airflow_rcf.runtime.start import start_run

    dataflow = load_dataflow(options.definition)
    for warning in dataflow.warnings:
        print_error(str(warning))
    now = datetime.now(UTC)
    dates = dataflow.dates(now, options.run_date, options.file_date)
    with logs_aside(), _progress(len(dataflow.steps)) as on_start:
        store = chosen_store(options)
        asked = Options(
            row_limit=options.row_limit,
            force=options.force,
            is_dry=options.dry_run,
            replay=_mended(options.replay),
            overrides=dict(options.set),
        )
        started = start_run(dataflow, store, f"cli_{now:%Y%m%dT%H%M%S_%f}", dates, asked, options.local)
        try:
            report = run_all(started, on_start, wait_seconds=60 * (options.wait or 0))
        except OSError as error:
            print_error(f"The run's report could not be written, and some records may have been loaded: {error}")
            return 1
        send_notification_steps(started, report)
        if not options.local:
            apply_retention(started)
    (print_json if options.json else print_report)(report, store)
    return int(report.status != "Completed")


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Sequence["Step"]], None]]:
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
