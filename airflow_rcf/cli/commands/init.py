"""rcf init"""

import shlex
from argparse import Namespace
from pathlib import Path

from airflow_rcf.cli.terminal import AddCommand, say
from airflow_rcf.settings.errors import Stop

_SUFFIXES = {"Excel": ".xlsx .xls", "Json": ".json .jsonl", "Xml": ".xml", "SwiftMt": ".sta .fin .rje", "Fix": ".fix"}
_PARSERS = {suffix: parser for parser, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def add_to(add_command: AddCommand) -> None:
    parser = add_command("init", help="write a first definition from a sample file")
    parser.add_argument("sample", type=Path, metavar="SAMPLE")
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help="by default, named after the sample")
    parser.add_argument(
        "--load", choices=("holdings", "transactions", "quotes"), help="by default, as its columns suggest"
    )
    parser.add_argument("--scope", help="the scope of the portfolios, or of the quotes")
    parser.add_argument("--portfolio", metavar="CODE", help="the one portfolio that the file is for")
    parser.add_argument(
        "--parser", metavar="TYPE", help="Csv, Excel, Json, Xml, Fix or SwiftMt; by default, by its suffix"
    )
    parser.add_argument("--record-path", metavar="PATH", help="where the records are, in JSON or XML")
    parser.add_argument("--encoding", help="if it is not UTF-8")
    parser.set_defaults(command=init)


def init(options: Namespace) -> int:
    import json

    from airflow_rcf.authoring.init.draft import Draft, likely_kind
    from airflow_rcf.authoring.init.notes import DECIDE, open_decisions
    from airflow_rcf.authoring.init.sample import Sample

    name = options.sample.name.partition(".")[0] or "dataflow"
    output = options.output or Path(f"{name}{'_dataflow' * (options.sample.suffix == '.json')}.json")
    seed_file = output.with_suffix(".seed.json")
    if existing := next((file for file in (output, seed_file) if file.exists()), None):
        raise Stop(f"{existing} is already there. Remove it, or give another --output.")
    guess = next((_PARSERS[suffix] for suffix in map(str.lower, options.sample.suffixes) if suffix in _PARSERS), "Csv")
    settings = {"parserType": options.parser or guess, "recordPath": options.record_path, "encoding": options.encoding}
    sample = Sample(options.sample, {key: value for key, value in settings.items() if value})
    draft = Draft(sample, options.load or likely_kind(sample), options.scope, options.portfolio)
    text = json.dumps(draft.definition(output.stem, output.parent), indent=2, ensure_ascii=False) + "\n"
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(text, encoding="utf-8")
    say(f"Wrote {output}, which loads {draft.kind}. Resolve each {DECIDE} in it, and then delete the note:")
    for line, note in open_decisions(text):
        say(f"  {output}:{line}: {note}")
    commands = [["check", output, "--sample", options.sample]]
    seed = draft.seed()
    if seed["portfolios"]:
        seed_file.write_text(json.dumps(seed, indent=2) + "\n", encoding="utf-8")
        say(f"Wrote {seed_file}, which has the portfolios for a local book.")
        commands.append(["book", "import", "book", seed_file])
    say("To try it:")
    for command in (*commands, ["run", output, "--local", "book", "--dry-run"]):
        say(f"  rcf {shlex.join(map(str, command))}")
    return 0
