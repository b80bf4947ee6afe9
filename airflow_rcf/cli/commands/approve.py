"""rcf approve"""

from argparse import Namespace

from airflow_rcf.cli.arguments import add_remedy_arguments
from airflow_rcf.cli.terminal import AddCommand


def add_to(add_command: AddCommand) -> None:
    parser = add_command("approve", help="apply the changes that the rules held in a run")
    add_remedy_arguments(parser)
    parser.add_argument("--portfolio", metavar="SCOPE/CODE", help="apply only this portfolio's")
    parser.set_defaults(command=approve)


def approve(options: Namespace) -> int:
    from airflow_rcf.cli.running import run_remedy
    from airflow_rcf.runs.start import Options

    return run_remedy(options, is_undo=False, asked=Options(portfolio=options.portfolio))
