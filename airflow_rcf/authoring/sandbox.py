"""A dataflow cut off from the outside world: it reads files that it is handed, and writes to a book in a folder."""

import os
import posixpath
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from airflow_rcf.connectors.drive import Drive
from airflow_rcf.connectors.files import FileConnector
from airflow_rcf.connectors.lusid import Lusid
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.csv import CsvParser
from airflow_rcf.formats.json import JsonParser
from airflow_rcf.processors.ingest import Ingest
from airflow_rcf.processors.merge import Merge
from airflow_rcf.processors.query import Query
from airflow_rcf.processors.shared.control_totals import ControlTotals
from airflow_rcf.processors.sink_file import SinkFile
from airflow_rcf.processors.transfer import Transfer
from airflow_rcf.runs.start import Options
from airflow_rcf.runtime.start import start_run
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop, quoted
from airflow_rcf.settings.names import fold
from airflow_rcf.settings.tokens import Tokens
from airflow_rcf.store.local import LocalStore

EXPORTS = "exports"
"""The folder of the book's Drive that every SinkFile writes under."""
Inputs = Mapping[Step, Sequence[Path]]
_LONG_AGO = 1_000_000_000


@dataclass(eq=False, kw_only=True)
class _SandboxedStep(Step):
    replacement: Processor

    def resolve_tokens(self, tokens: Tokens) -> Processor:
        return self.replacement


def sources_of(dataflow: Dataflow) -> list[Step]:
    return [step for step in dataflow.steps if isinstance(step.processor, Ingest | Query)]


def reads_book(source: Step) -> bool:
    return isinstance(source.processor, Ingest) and isinstance(source.processor.source, Lusid)


def source_named(dataflow: Dataflow, name: str | None) -> Step:
    """With no name, the only one that reads from outside the book."""
    sources = sources_of(dataflow)
    found = [
        step for step in sources if (fold(name) in (fold(step.name), fold(step.key)) if name else not reads_book(step))
    ]
    if len(found) != 1:
        question = f'"{name}" does not name one source.' if name else "Say which source the file is for."
        raise Stop(f"{question} {dataflow.file} has {quoted(step.key for step in sources) or 'none'}.")
    return found[0]


def isolated_run(
    dataflow: Dataflow,
    book: Path,
    run_id: str,
    dates: Dates,
    inputs: Inputs,
    adapt: Callable[[Step, Processor], Processor],
) -> Run:
    """`adapt` may put something else in a processor's place, and must for one that calls an API."""

    def sandboxed(step: Step) -> Step:
        # With these tokens no secret is asked for, so no Airflow connection is needed.
        processor = step.resolve_tokens(Tokens(dates))
        if isinstance(processor, Ingest | Query) and (step in inputs or not reads_book(step)):
            processor = _reader(processor, inputs.get(step, ()), book / "drive", f"{run_id}/{step.key}")
        elif isinstance(processor, SinkFile):
            processor = _exporter(processor)
        elif isinstance(processor, Transfer):
            processor = Merge.model_construct()
        return _SandboxedStep(**vars(step), replacement=adapt(step, processor))

    run = start_run(dataflow, LocalStore(book), run_id, dates, Options(), book)
    return replace(run, steps=[sandboxed(step) for step in run.steps])


def _reader(source: Ingest | Query, files: Sequence[Path], drive: Path, folder: str) -> Ingest:
    """Each file is newer than the one before. A CSV or JSON file stands for a database's rows."""
    (drive / folder).mkdir(parents=True)
    for age, file in enumerate(files):
        copy = drive / folder / file.name
        if copy.exists():
            raise Stop(f"Two of the files are named {file.name}. Rename one.")
        os.utime(shutil.copyfile(file, copy), (_LONG_AGO + age,) * 2)
    if isinstance(source, Query):
        source = Ingest.model_construct(
            **dict(source), source=source.database, parser=CsvParser(), decimal_separator="."
        )
    system, parser = source.source, source.parser
    if isinstance(parser, CsvParser) and any(file.suffix in (".json", ".jsonl") for file in files):
        parser = parser if isinstance(system, FileConnector) else JsonParser()
    policy = system.on_multiple_files if isinstance(system, FileConnector) else None
    reader = Drive.model_construct(root_path=f"/{folder}", on_multiple_files=policy, allow_no_files=True)
    totals = _without_marker(source.control_totals) if source.control_totals and files else None
    outside = {"decryption": None, "copy_to": None, "wait_for_file": False}
    return source.model_copy(
        update={"source": reader, "path": "*", "parser": parser, "control_totals": totals} | outside
    )


def _without_marker(totals: ControlTotals) -> ControlTotals:
    sums = [one for one in totals.sums if one.part != "Marker"]
    dropped = {name: None for name, one in totals if getattr(one, "part", None) == "Marker"}
    return totals.model_copy(update={"sums": sums, **dropped})


def _exporter(sink: SinkFile) -> SinkFile:
    path = posixpath.normpath(f"/{EXPORTS}/{sink.destination.path}")
    destination = sink.destination.model_copy(update={"connector": Drive(), "path": path})
    return sink.model_copy(update={"destination": destination, "transform_pipeline": []})
