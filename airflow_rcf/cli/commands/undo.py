"""rcf undo"""

from argparse import Namespace

from airflow_rcf.cli.arguments import add_remedy_arguments
from airflow_rcf.cli.terminal import AddCommand


def add_to(add_command: AddCommand) -> None:
    parser = add_command("undo", help="put back what a run changed in the book")
    add_remedy_arguments(parser)
    parser.add_argument("--dry-run", action="store_true", help="write nothing, and show what would be put back")
    parser.set_defaults(command=undo)


def undo(options: Namespace) -> int:
    from airflow_rcf.cli.running import run_remedy
    from airflow_rcf.runs.start import Options

    return run_remedy(options, is_undo=True, asked=Options(is_dry=options.dry_run))
