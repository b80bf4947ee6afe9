"""rcf schema"""

from argparse import Namespace

from airflow_rcf.cli.terminal import AddCommand


def add_to(add_command: AddCommand) -> None:
    add_command("schema", help="print the JSON Schema of definitions, for an editor").set_defaults(command=schema)


def schema(options: Namespace) -> int:
    import json

    from airflow_rcf.definition.json_schema import json_schema

    print(json.dumps(json_schema()))
    return 0
