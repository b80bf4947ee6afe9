"""The `rcf` command."""

import atexit
import gc
import os
import pkgutil
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from importlib import import_module

from airflow_rcf.cli.terminal import BAD_CALL, INTERRUPTED, print_error
from airflow_rcf.settings.errors import RcfError, is_interrupt


def make_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="rcf",
        description="Load custodian and broker files into LUSID.",
        epilog="Exit status: 0 completed, 1 errored, 2 a bad definition or call, 130 interrupted.",
    )
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in pkgutil.iter_modules([f"{__path__[0]}/commands"]):
        import_module(f"{__name__}.commands.{module.name}").add_to(commands.add_parser)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # The process is ours.
        atexit.register(gc.freeze)  # Large libraries are slow to sweep at exit.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = make_parser().parse_args(arguments)
    try:
        status: int = options.command(options)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (RcfError, OSError) as error:
        print_error(str(error))
        return BAD_CALL
    except BaseException as error:
        if not is_interrupt(error):
            raise
        print_error("Interrupted. If a run had begun, rcf report says what it wrote.")
        return INTERRUPTED
    return status
