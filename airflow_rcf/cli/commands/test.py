"""rcf test"""

from argparse import Namespace
from difflib import unified_diff
from pathlib import Path

from airflow_rcf.cli.arguments import definitions_in
from airflow_rcf.cli.terminal import BAD_CALL, ERRORED, SOUND, AddCommand, print_error, say
from airflow_rcf.settings.errors import RcfError, Stop

_DIFFERENCES_SHOWN = 40


def add_to(add_command: AddCommand) -> None:
    parser = add_command("test", help="run the cases beside definitions, and compare with what they expect")
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a definition, or a folder of them")
    parser.add_argument("--case", metavar="NAME", help="run only the cases of this name")
    parser.add_argument("--update", action="store_true", help="take what happens as what is expected")
    parser.set_defaults(command=test)


def test(options: Namespace) -> int:
    from airflow_rcf.authoring.cases import case_name, cases_of

    results = []
    for definition in definitions_in(options.paths):
        cases = cases_of(definition)
        if not cases:
            say(f"{definition}: no cases")
        for case in cases:
            if options.case in (None, case_name(case)):
                try:
                    results.append(_try(definition, case, options.update))
                except RcfError as error:
                    print_error(str(error))
                    results.append(BAD_CALL)
    if not results:
        raise Stop("There is no case to run. Those of feed.json are the files feed.cases/NAME.case.json.")
    say(f"{results.count(SOUND)} of {len(results)} passed.")
    return max(results)


def _try(definition: Path, case: Path, updates: bool) -> int:
    from airflow_rcf.authoring.cases import case_name, expected_file, expected_lines, run_case
    from airflow_rcf.runtime.load import load_dataflow

    found, file = run_case(load_dataflow(definition), case), expected_file(case)
    expected = expected_lines(case, found)
    verdict = "ok" if found == expected else "updated" if updates else "FAILED"
    say(f"{definition}: {case_name(case)}: {verdict}")
    changes = [line for line in list(unified_diff(expected, found, n=0))[2:] if not line.startswith("@@")]
    for line in changes[:_DIFFERENCES_SHOWN]:
        say(f"  {line}")
    if changes[_DIFFERENCES_SHOWN:]:
        say(f"  and {len(changes) - _DIFFERENCES_SHOWN:,} more lines")
    if verdict == "updated":
        file.write_text("".join(f"{line}\n" for line in found), encoding="utf-8")
    elif verdict == "FAILED":
        say(f"  - was expected, and + happened. If + is right, --update writes it to {file}.")
    return ERRORED if verdict == "FAILED" else SOUND
