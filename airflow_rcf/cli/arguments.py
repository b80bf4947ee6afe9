"""Arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_rcf.cli.terminal import logs_aside

if TYPE_CHECKING:
    from airflow_rcf.runs.folder import RunFolder
    from airflow_rcf.store.base import Store


def day(text: str) -> date:
    try:
        found = date.fromisoformat(text)
    except ValueError:
        found = date.min
    if not 1900 <= found.year < 3000:
        raise ArgumentTypeError(f'"{text}" is not a date such as 2025-03-10')
    return found


def add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", nargs="?", metavar="RUN", help="a definition, DAG id or run id; by default, the latest")
    parser.add_argument("--local", type=Path, metavar="DIR", help="the local book that it ran on")


def add_remedy_arguments(parser: ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument("--reason", required=True, metavar="TEXT", help="why, for the journal and the report")
    parser.add_argument("--json", action="store_true", help="print only the report, as JSON")


def definitions_in(paths: Iterable[Path]) -> list[Path]:
    from airflow_rcf.runtime.load import find_definitions

    return list(dict.fromkeys(one for path in paths for one in (find_definitions(path) if path.is_dir() else [path])))


def chosen_store(options: Namespace) -> "Store":
    from airflow_rcf.store.configured import configured_store
    from airflow_rcf.store.local import LocalStore

    return LocalStore(options.local) if options.local else configured_store()


def chosen_run(options: Namespace, with_records: bool = False) -> "RunFolder":
    from airflow_rcf.runtime.find import find_run

    with logs_aside():
        return find_run(chosen_store(options), options.run, with_records)
