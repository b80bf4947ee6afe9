"""The `rcf` command."""

import atexit
import gc
import os
import pkgutil
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from airflow_rcf.cli.terminal import BAD_CALL, print_error
from airflow_rcf.settings.errors import RcfError


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rcf",
        description="Load custodian and broker files into LUSID.",
        epilog="Exit status: 0 completed, 1 errored, 2 a bad definition or call.",
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules([f"{__path__[0]}/commands"]):
        import_module(f"{__name__}.commands.{module.name}").add_to(commands.add_parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # The process is ours, and large libraries are slow to sweep at exit.
        atexit.register(gc.freeze)
    options = make_parser().parse_args(arguments)
    try:
        status: int = options.command(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (RcfError, OSError) as error:
        print_error(str(error))
        return BAD_CALL
    except KeyboardInterrupt:
        return 130
    return status
