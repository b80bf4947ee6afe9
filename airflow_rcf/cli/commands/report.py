"""rcf report"""

import json
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_rcf.cli.arguments import add_run_arguments, chosen_run
from airflow_rcf.cli.terminal import ERRORED, AddCommand, say

if TYPE_CHECKING:
    from airflow_rcf.runs.folder import RunFolder


def add_to(add_command: AddCommand) -> None:
    parser = add_command("report", help="show what became of a run")
    add_run_arguments(parser)
    parser.add_argument(
        "--search", default="", metavar="WORDS", help="list only the problems and rows with these words"
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--html", type=Path, metavar="FILE", help="write it as one page that needs nothing else")
    form.add_argument("--json", action="store_true", help="print it as `rcf run --json` does")
    parser.set_defaults(command=show)


def show(options: Namespace) -> int:
    from base64 import b64encode

    from airflow_rcf.cli.reporting import print_full_report, print_json
    from airflow_rcf.reporting.failed_records import failed_csv
    from airflow_rcf.reporting.page import report_page
    from airflow_rcf.reporting.report import read_report

    folder = chosen_run(options)
    report = read_report(folder)
    if report is None:
        _show_unfinished(folder, options)
        return ERRORED
    if options.html:
        download = f"data:text/csv;base64,{b64encode(failed_csv(folder)).decode()}"
        options.html.write_text(report_page(report, folder.store, options.search, download), encoding="utf-8")
        say(f"Wrote {options.html}.")
    elif options.json:
        print_json(report, folder.store)
    else:
        print_full_report(report, folder.store, options.search, options.local)
    return 0


def _show_unfinished(folder: "RunFolder", options: Namespace) -> None:
    from airflow_rcf.reporting.page import notice_page
    from airflow_rcf.reporting.unfinished import describe_unfinished

    sentences = describe_unfinished(folder)
    if options.html:  # The file may hold an earlier run's page.
        options.html.write_text(notice_page(" ".join(sentences)), encoding="utf-8")
    if options.json:
        print(json.dumps({"status": "Unfinished", "message": " ".join(sentences), "folder": folder.key}))
    else:
        say("\n".join(sentences))
