"""Arguments that several commands share."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import redirect_stdout
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airflow_rcf.flows.store import Store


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


def chosen_run(options: Namespace) -> tuple["Store", str]:
    """The store, and the run's folder in it."""
    from airflow_rcf.flows.store import LocalStore
    from airflow_rcf.runtime.runs import find_run
    from airflow_rcf.runtime.stores import configured_store

    with redirect_stdout(sys.stderr):  # where Airflow would log
        store = LocalStore(options.local) if options.local else configured_store()
        return store, find_run(store, options.run)
