"""rcf trace"""

from argparse import Namespace
from pathlib import Path

from airflow_rcf.cli.arguments import add_run_arguments, chosen_run
from airflow_rcf.cli.terminal import AddCommand, logs_aside, say

_RECORDS_SHOWN = 5


def add_to(add_command: AddCommand) -> None:
    parser = add_command("trace", help="follow a record through a run")
    parser.add_argument("what", metavar="WHAT", help="a transaction id, an identifier, any other value, or FILE:LINE")
    add_run_arguments(parser)
    parser.set_defaults(command=trace)


def trace(options: Namespace) -> int:
    from airflow_rcf.reporting.trace.record_trace import RecordTrace
    from airflow_rcf.reporting.trace.search import find_records
    from airflow_rcf.runtime.start import resume_run

    folder = chosen_run(options, with_records=True)
    with logs_aside():
        run = resume_run(folder, Path(), options.local)
        receipts = run.receipts(run.steps)
        found = find_records(run, receipts, options.what)
        stories = [list(RecordTrace(run, receipts, id).lines()) for id in found[:_RECORDS_SHOWN]]
    say(f"{folder}, run date {run.start.dates.run_date}")
    for story in stories:
        say("\n".join(["", *story]))
    if not found:
        say(f'No record has the value "{options.what}", or comes from that file and line.')
    elif found[_RECORDS_SHOWN:]:
        say(f"\n{len(found) - _RECORDS_SHOWN:,} more records match. Give FILE:LINE, or a rarer value.")
    return int(not found)
