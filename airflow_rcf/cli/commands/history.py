"""rcf history"""

import sys
from argparse import Namespace
from pathlib import Path

from airflow_rcf.cli.arguments import chosen_store
from airflow_rcf.cli.terminal import SOUND, AddCommand, logs_aside, say
from airflow_rcf.settings.errors import Stop, quoted


def add_to(add_command: AddCommand) -> None:
    parser = add_command("history", help="list every change to a portfolio, transaction or instrument")
    parser.add_argument("words", nargs="+", metavar="WORDS", help="portfolios, transaction ids or identifiers")
    parser.add_argument("--local", type=Path, metavar="DIR", help="search the journal of the local book in DIR")
    parser.add_argument("--json", action="store_true", help="print the changes as a JSON array")
    parser.set_defaults(command=history)


def history(options: Namespace) -> int:
    import msgspec

    from airflow_rcf.remedies.history import history_of

    if not all(word.strip() for word in options.words):
        raise Stop("A word to look for cannot be blank.")
    if options.local and not options.local.is_dir():
        raise Stop(f"There is no local book in {options.local}.")
    with logs_aside():
        events = history_of(chosen_store(options), options.local, options.words)
    if options.json:
        sys.stdout.buffer.write(msgspec.json.encode(events) + b"\n")
        return SOUND
    for event in events:
        say(" ".join(event.sentence.splitlines()))
    if not events:
        say(f"The journal has no change that matches {quoted(options.words)}.")
    return SOUND
