"""rcf convert"""

from argparse import Namespace
from pathlib import Path

from airflow_rcf.cli.terminal import AddCommand, print_error


def add_to(add_command: AddCommand) -> None:
    parser = add_command("convert", help="print a record capture instance as a dataflow definition")
    parser.add_argument("definition", type=Path, metavar="DEFINITION")
    parser.set_defaults(command=convert)


def convert(options: Namespace) -> int:
    from airflow_rcf.record_capture.printing import as_json
    from airflow_rcf.runtime.load import as_dataflow, load_dataflow
    from airflow_rcf.settings.model import Validation

    dataflow = load_dataflow(options.definition)
    for warning in dataflow.warnings:
        print_error(str(warning))
    print(as_json(as_dataflow(dataflow.documents, dataflow.file, Validation())))
    return 0
