"""rcf run"""

import re
from argparse import ArgumentTypeError, Namespace
from datetime import UTC, datetime
from pathlib import Path

from airflow_rcf.cli.arguments import day
from airflow_rcf.cli.terminal import AddCommand, print_error
from airflow_rcf.settings.errors import Stop


def add_to(add_command: AddCommand) -> None:
    parser = add_command("run", help="run a definition in this process")
    parser.add_argument("definition", type=Path, metavar="DEFINITION")
    parser.add_argument("--local", type=Path, metavar="DIR", help="use the local book in DIR, made if absent")
    parser.add_argument("--run-date", type=day, metavar="DATE", help="the close of business to load")
    parser.add_argument("--file-date", type=day, metavar="DATE", help="the day of the run; by default, today")
    parser.add_argument("--row-limit", type=_count, metavar="N", help="read at most N records from each source")
    parser.add_argument("--force", action="store_true", help="write what the rules would hold or skip")
    parser.add_argument("--reason", metavar="TEXT", help="why, for the journal and the report")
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
    from airflow_rcf.cli.running import run_and_print
    from airflow_rcf.runs.start import Options
    from airflow_rcf.runtime.load import load_dataflow

    dataflow = load_dataflow(options.definition)
    for warning in dataflow.warnings:
        print_error(str(warning))
    dates = dataflow.dates(datetime.now(UTC), options.run_date, options.file_date)
    asked = Options(
        row_limit=options.row_limit,
        force=options.force,
        is_dry=options.dry_run,
        replay=_mended(options.replay),
        overrides=dict(options.set),
    )
    return run_and_print(dataflow, dates, asked, options, wait_seconds=60 * (options.wait or 0))
