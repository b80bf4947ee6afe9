"""rcf failed"""

import sys
from argparse import Namespace

from airflow_rcf.cli.arguments import add_run_arguments, chosen_run
from airflow_rcf.cli.terminal import AddCommand


def add_to(add_command: AddCommand) -> None:
    parser = add_command("failed", help="print a run's failed records as CSV, to mend and give to run --replay")
    add_run_arguments(parser)
    parser.set_defaults(command=failed)


def failed(options: Namespace) -> int:
    from airflow_rcf.reporting.failed_records import failed_csv

    sys.stdout.buffer.write(failed_csv(chosen_run(options, with_records=True)))
    return 0
