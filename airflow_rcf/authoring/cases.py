"""Test cases that sit beside a definition: input files, a book to start from, and the rows to expect."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from airflow_rcf.authoring.sandbox import EXPORTS, Inputs, isolated_run, reads_book, source_named, sources_of
from airflow_rcf.books.local.export import TABLES, export_table, json_lines
from airflow_rcf.books.local.seed import Seed
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.documents import Documents
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.step import Step
from airflow_rcf.processors.enrichment import Enrichment
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.settings.errors import Place, Stop, quoted
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Settings
from airflow_rcf.settings.names import Text, slug

_REFERENCE_TABLES = ("portfolios", "instruments")
"""Of these, only what differs from the seed is expected."""
_EXPECTED_TABLES = tuple(table for table in TABLES if table != "positions")
"""Positions follow from the holdings and transactions, so a case does not repeat them."""


class DataflowCase(Settings):
    """One run of a definition, on a new local book. Paths start at the case's folder."""

    label = "A test case"

    description: str | None = setting("For people.", None, tokens="none")
    run_date: date = setting("The close of business to load.")
    file_date: date | None = setting("By default, it follows from the run date.", None)
    seed: str | None = setting("A seed file: the portfolios and instruments to start from.", None, tokens="none")
    after: str | None = setting("Another case of this folder, whose run comes first on the same book.", None)
    input: list[str] = setting("The files for the definition's only source, oldest first.", [], tokens="none")
    inputs: dict[str, list[str] | str] = setting("For several sources: each one's name and files.", {}, tokens="none")
    lookups: dict[str, dict[str, dict[str, Text]]] = setting(
        "For each Enrichment that calls an API: its name, and a `staticMap` to use instead.", {}, tokens="none"
    )

    def files(self, dataflow: Dataflow, folder: Path) -> Inputs:
        named: dict[str | None, list[str] | str] = {None: self.input} if self.input else {}
        found = {
            source_named(dataflow, name): [folder / file for file in ([files] if isinstance(files, str) else files)]
            for name, files in (named | self.inputs).items()
        }
        if unfed := [step.key for step in sources_of(dataflow) if step not in found and not reads_book(step)]:
            raise Stop(f'{self.place()}: "inputs" has no files for {quoted(unfed)}. Give [] for none.')
        if missing := [file for files in found.values() for file in files if not file.is_file()]:
            raise Stop(f"{self.place()}: there is no file {quoted(missing)}.")
        return found

    def answer_lookups(self, step: Step, processor: Processor) -> Processor:
        if not isinstance(processor, Enrichment) or not processor.calls_api:
            return processor
        if step.name not in self.lookups:
            raise Stop(f'{self.place()}: a case calls no API. Give the answers for "{step.name}" in "lookups".')
        return processor.model_copy(update={"enrichment_source": "StaticMap", "static_map": self.lookups[step.name]})


def cases_of(definition: Path) -> list[Path]:
    return sorted(definition.with_suffix(".cases").glob("*.case.json"))


def case_name(case: Path) -> str:
    return case.name.removesuffix(".case.json")


def expected_file(case: Path) -> Path:
    return case.with_name(f"{case_name(case)}.expected.jsonl")


def expected_lines(case: Path, found: Iterable[str]) -> list[str]:
    """One that says the same as a line that was found is spelt as that is, since editors lay JSON out anew."""
    file, spellings = expected_file(case), {_meaning(line): line for line in found}
    lines = file.read_text("utf-8-sig", "replace").split("\n") if file.exists() else []
    return [spellings.get(_meaning(line), line) for line in lines if line.strip()]


def _meaning(line: str) -> object:
    try:
        found = json.loads(line, parse_float=Decimal, object_pairs_hook=_frozen)
    except ValueError:
        return line
    return found if isinstance(found, frozenset) else line


def _frozen(pairs: list[tuple[str, object]]) -> frozenset[tuple[str, object]]:
    return frozenset((key, repr(value) if isinstance(value, list | bool) else value) for key, value in pairs)


def run_case(dataflow: Dataflow, path: Path) -> list[str]:
    """What the case comes to, as lines of JSON: the outcome, the problems, the book's rows and the exported files."""
    with TemporaryDirectory(prefix="rcf-") as scratch:
        book, cases = Path(scratch), _history(path)
        for case in cases:
            _seed(case, path.parent).import_into(book)
        seeded = set(_rows(book, *_REFERENCE_TABLES))
        for number, case in enumerate(cases, 1):
            dates = dataflow.dates(datetime.now(UTC), case.run_date, case.file_date)
            inputs, run_id = case.files(dataflow, path.parent), f"{slug(case_name(path))}-{number}"
            run = isolated_run(dataflow, book, run_id, dates, inputs, case.answer_lookups)
            report = run_all(run)
        problems = report.problems(run.store).drop("id").collect().to_dicts()
        lines = [
            _line("run", {"status": report.status, **report.counts}),
            *(_line("error", error) for error in report.errors),
            *(_line("problem", problem) for problem in problems),
        ]
        for source in sources_of(dataflow):
            lines = [line.replace(f"/{run_id}/{source.key}/", "") for line in lines]
        return [
            *lines,
            *(row for row in _rows(book, *_EXPECTED_TABLES) if row not in seeded),
            *_exports(book / "drive" / EXPORTS),
        ]


def _history(path: Path) -> list[DataflowCase]:
    """The case, after those that it follows."""
    cases: dict[str, DataflowCase] = {}
    name, asked_at = path.name, None
    while name not in cases:
        cases[name] = case = DataflowCase.of(Documents(path.parent).read(name, asked_at), place=Place(str(path), 1))
        if not case.after:
            return list(reversed(cases.values()))
        name, asked_at = f"{case.after}.case.json", case.place("after")
    raise Stop(f"{asked_at}: these cases come after each other in a circle.")


def _seed(case: DataflowCase, folder: Path) -> Seed:
    return Seed.of(Documents(folder).read(case.seed, case.place("seed")), place=case.place()) if case.seed else Seed()


def _rows(book: Path, *tables: str) -> Iterator[str]:
    for table in tables:
        yield from (f'{{"{table}": {row}}}' for row in json_lines(export_table(book, table)))


def _exports(folder: Path) -> Iterator[str]:
    for file in sorted(file for file in folder.rglob("*") if file.is_file()):
        name = file.relative_to(folder).as_posix()
        for text in file.read_text("utf-8", "backslashreplace").splitlines():
            yield _line("export", {"file": name, "text": text})


def _line(kind: str, content: object) -> str:
    return json.dumps({kind: content}, ensure_ascii=False)
