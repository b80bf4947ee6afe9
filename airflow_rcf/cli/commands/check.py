"""rcf check"""

from argparse import Namespace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_rcf.cli.arguments import day, definitions_in
from airflow_rcf.cli.terminal import BAD_CALL, ERRORED, SOUND, AddCommand, logs_aside, print_error, say
from airflow_rcf.settings.errors import DefinitionError, Stop

if TYPE_CHECKING:
    from airflow_rcf.definition.dataflow import Dataflow


def add_to(add_command: AddCommand) -> None:
    parser = add_command("check", help="check definitions without running them")
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a definition, or a folder of them")
    parser.add_argument(
        "--sample", action="append", metavar="[SOURCE=]FILE", help="read, map and check this file too, with no book"
    )
    parser.add_argument("--run-date", type=day, metavar="DATE", help="the close of business of the sample")
    parser.add_argument("--connections", action="store_true", help="try each connection too")
    parser.add_argument(
        "--local", type=Path, metavar="DIR", help="try the local book in DIR, not the book's connection"
    )
    parser.set_defaults(command=check)


def check(options: Namespace) -> int:
    from airflow_rcf.runtime.load import load_dataflow

    paths = definitions_in(options.paths)
    if not paths:
        raise Stop(f"There is no definition in {', '.join(map(str, options.paths))}.")
    if options.sample and paths[1:]:
        raise Stop("--sample is for one definition at a time.")
    owners: dict[str, Path] = {}
    statuses = []
    for path in paths:
        try:
            dataflow = load_dataflow(path)
        except DefinitionError as error:
            print_error(str(error))
            statuses.append(BAD_CALL)
            continue
        owner = owners.setdefault(dataflow.id, path)
        if owner != path:
            print_error(f'{dataflow.instance.place("name")}: {owner} has the DAG id "{dataflow.id}" too. Rename one.')
            statuses.append(BAD_CALL)
        else:
            statuses.append(_check_further(dataflow, path, options))
    return max(statuses)


def _check_further(dataflow: "Dataflow", path: Path, options: Namespace) -> int:
    from airflow_rcf.authoring.init.notes import open_decisions

    for warning in dataflow.warnings:
        print_error(str(warning))
    for line, note in open_decisions(dataflow.documents.texts[dataflow.file]):
        print_error(f"{path}:{line}: warning: Still to decide: {note}")
    fits = _fits_samples(dataflow, options) if options.sample else True
    connects = _connects(dataflow, options.local) if options.connections else True
    say(f"{path}: {'ok' if fits and connects else 'loads, but a run would have the faults above'}")
    return SOUND if fits and connects else ERRORED


def _fits_samples(dataflow: "Dataflow", options: Namespace) -> bool:
    from airflow_rcf.authoring.sample_check import check_samples
    from airflow_rcf.authoring.sandbox import source_named
    from airflow_rcf.cli.reporting import print_reasons
    from airflow_rcf.flows.step import Step
    from airflow_rcf.settings.errors import plural

    samples: dict[Step, list[Path]] = {}
    for given in options.sample:
        source, file = given.split("=", 1) if "=" in given and not Path(given).exists() else (None, given)
        samples.setdefault(source_named(dataflow, source), []).append(Path(file))
    findings = check_samples(dataflow, samples, dataflow.dates(datetime.now(UTC), options.run_date))
    for error in findings.errors:
        say(error)
    print_reasons(findings.problems)
    say(f"Read {plural(findings.read, 'record')}, of which {findings.failed:,} failed. Nothing was looked up.")
    if findings.unchecked:
        say(
            f"{plural(findings.unchecked, 'record')} could not be followed to the end without a look-up. Try a dry run."
        )
    return not findings.errors and not findings.failed


def _connects(dataflow: "Dataflow", local: Path | None) -> bool:
    from airflow_rcf.authoring.connection_check import probe_connections

    with logs_aside():
        probes = list(probe_connections(dataflow, local))
    for probe in probes:
        verdict = f"{'FAILED' if probe.is_needed else 'not set up'}. {probe.fault}" if probe.fault else "ok"
        say(f"{probe.subject}: {verdict}")
    return not any(probe.fault and probe.is_needed for probe in probes)
