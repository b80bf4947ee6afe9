"""Reads files, replies or rows, and makes them records."""

import hashlib
import posixpath
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from airflow_rcf.connectors.contract import CONNECTORS, Connector, Payload, ReadRequest
from airflow_rcf.connectors.files import FileConnector, Location
from airflow_rcf.expressions.fields import find_field
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.source import Intake
from airflow_rcf.formats.archives import unpacked
from airflow_rcf.formats.contract import PARSERS, Parser, ParseRequest
from airflow_rcf.formats.header import missing_columns
from airflow_rcf.formats.pgp import Decryption
from airflow_rcf.formats.text import TextParser
from airflow_rcf.processors.shared.control_totals import ControlTotals, ControlTotalsCheck, FilePart, ends_of
from airflow_rcf.records.flow import merged_names
from airflow_rcf.runs.receipt import SourceFile
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.keys import Inline, setting
from airflow_rcf.settings.model import Validation

_DECIMAL_STYLES = {".": DecimalStyle.POINT, ",": DecimalStyle.COMMA, None: None}


class Ingest(Processor):
    """Reads a source and parses it into records. Each file is kept, with its size and checksum."""

    takes = "optional"
    is_source = True
    subject = "files"

    source: Annotated[Connector, Inline("sourceType", CONNECTORS)]
    parser: Annotated[Parser, Inline("parserType", PARSERS, default="Csv")]
    path: str | None = setting(
        "The file, pattern, URL, queue or collection.",
        None,
        also=("pattern", "pathPattern"),
        published=True,
        tokens="secrets",
    )
    wait_for_file: bool = setting("Wait for a matching file, as for a marker.", False)
    null_values: list[str] = setting("Spellings that mean empty, such as `N/A`.", [], tokens="none")
    decimal_separator: Literal[".", ","] | None = setting("How the file's numbers are written.", None)
    row_identifier_field: str | None = setting("A field whose value labels messages.", None, published=True)
    decryption: Decryption | None = setting("The key for files that are PGP-encrypted.", None, also=("pgp",))
    control_totals: ControlTotals | None = setting("Proof that the source is whole, and today's.", None)
    copy_to: Location | None = setting("Also put each file here, as it came. A folder if its path ends in `/`.", None)

    def check(self, validation: Validation) -> None:
        self.source.check_path(self, self.path, validation)
        if self.wait_for_file and not isinstance(self.source, FileConnector):
            validation.warn(self.place("wait_for_file"), f"{self.source.title()} has no files to wait for.")
        for one in self.control_totals.figures if self.control_totals else ():
            if one.part == "Marker" and not getattr(self.source, "file_availability_marker", None):
                validation.error(one.place("part"), 'There is no marker to read. Set "fileAvailabilityMarker".')
            elif one.part in ("Header", "Trailer") and not isinstance(self.parser, TextParser):
                validation.error(one.place("part"), f'{self.parser.title()} files have no lines. Use "statedIn".')

    def reads(self) -> list[str]:
        return self.source.fields_read()

    @property
    def reads_by_date(self) -> bool:
        """A date in the marker or the copy's name does not count: the same file would be read on any day."""
        picks_part_by_date = self.parser.is_dated(*type(self.parser).model_fields)
        return self.is_dated("path") or self.source.reads_by_date(self.path or "") or picks_part_by_date

    def run(self, work: Work) -> None:
        intake = Intake(work, self.null_values, _DECIMAL_STYLES[self.decimal_separator], self.row_identifier_field)
        shelf = f"{work.run.folder_of(work.step)}/kept"
        read_request = ReadRequest(
            self.path or "",
            work.run.environment,
            work.run.start.dates,
            work.note,
            # With a row limit, a queue's messages would be acknowledged and never read.
            is_dry=work.run.start.options.is_dry or work.run.start.options.row_limit is not None,
            upstream=intake.upstream() if work.step.inputs else None,
            book=lambda: work.book,
            keep=partial(_keep, work, shelf),
            kept=lambda: ((key[len(shelf) + 1 :], work.run.store.fetch(key)) for key in work.run.store.keys(shelf)),
        )
        totals = ControlTotalsCheck(self.control_totals, self.path or self.source.title(), work.run.start.dates)
        for payload in self.source.payloads(read_request):
            if payload.save:
                self._parse(payload, intake, totals, work)
            else:
                file = SourceFile(payload.name, payload.modified, part_of=payload.part_of)
                intake.read(file, payload.rows, totals.begin_file(payload.name))
                totals.end_file(lambda part: [], is_whole=not intake.is_full)
            if intake.is_full:
                break
        self._check_fields(work)
        totals.end(lambda part: self._marker_lines(work), is_whole=not intake.is_full)

    def _parse(self, payload: Payload, intake: Intake, totals: ControlTotalsCheck, work: Work) -> None:
        assert payload.save
        with work.run.store.creating(key := f"{work.folder}/files/{len(work.receipt.files):05}") as copy:
            payload.save(copy)
            with copy.open("rb") as file:
                size, checksum = copy.stat().st_size, hashlib.file_digest(file, "sha256").hexdigest()
        self._copy(payload.name, kept := work.run.store.fetch(key), work)
        policy = self.source.on_multiple_files if isinstance(self.source, FileConnector) else None
        step, work.receipt.has_columns = work.step, self.parser.has_columns
        required = [*step.required, *(self.control_totals.fields_read() if self.control_totals else ())]
        for name, path in self._contents(kept, payload.name, work):
            source = SourceFile(name, payload.modified, size, checksum, key, policy=policy, part_of=payload.part_of)
            mark = partial(setattr, source, "lists_only_changes", True)
            request = ParseRequest(name, required, step.wanted, step.is_read_whole, work.note, mark)
            intake.read(source, self.parser.read(path, request), totals.begin_file(name))
            totals.end_file(partial(self._lines, path, request), is_whole=not intake.is_full)
            if intake.is_full:
                return

    def _copy(self, name: str, file: Path, work: Work) -> None:
        if self.copy_to is None:
            return
        path, system = self.copy_to.path, self.copy_to.system
        path = system.locate(path + posixpath.basename(name) if path.endswith("/") else path)
        if (first := work.once(("copy", path), lambda: name)) != name:
            raise Stop(
                f"{first} and {name} would both be copied to {path}. Narrow the pattern, or set onMultipleFiles."
            )
        if not work.run.start.options.is_dry:
            with system.open(work.run.environment) as files:
                files.upload(file, path)
        work.wrote(f"Copied {name} to {path}.")

    def _lines(self, path: Path, request: ParseRequest, part: FilePart) -> list[str]:
        assert isinstance(self.parser, TextParser)
        with self.parser.open(path, request) as text:
            return ends_of(text, part)

    def _marker_lines(self, work: Work) -> list[str]:
        assert isinstance(self.source, FileConnector)
        with self.source.open(work.run.environment) as files:
            for marker in files.match(self.source.marker_for(self.path or "") or "")[-1:]:
                files.download(marker.path, copy := work.scratch / "marker")
                with copy.open(encoding="utf-8-sig", errors="replace") as text:
                    return ends_of(text, "Marker")
        return []

    def _contents(self, path: Path, name: str, work: Work) -> Iterator[tuple[str, Path]]:
        if self.decryption:
            (plain := work.scratch / "decrypted").unlink(missing_ok=True)
            self.decryption.decrypt(path, plain, name)
            path = plain
        return unpacked(path, name, work.scratch)

    def _check_fields(self, work: Work) -> None:
        files = [file for file in work.receipt.files if file.records]
        if not files:
            return
        names = merged_names(*(file.names for file in files))
        if files[0].key is None:
            work.receipt.has_columns = getattr(self.source, "has_columns", True)
        if missing := [name for name in work.step.required if find_field(name, names) is None]:
            message = f"{files[0].name}: {missing_columns(missing, names)}"
            if work.receipt.has_columns:
                raise Stop(message)
            work.note(f"{message} It is taken as empty.")
        if self.row_identifier_field and find_field(self.row_identifier_field, names) is None:
            work.note(f'{files[0].name} has no field "{self.row_identifier_field}" to label its rows with.')


def _keep(work: Work, shelf: str, name: str, file: Path) -> None:
    with work.run.store.creating(f"{shelf}/{name}", is_durable=True) as copy:
        shutil.copyfile(file, copy)
