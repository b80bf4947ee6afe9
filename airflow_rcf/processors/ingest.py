"""Reads files, replies or rows, and makes them records."""

import posixpath
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from airflow_rcf.connectors.contract import CONNECTORS, Connector, Payload
from airflow_rcf.connectors.files import FileConnector, Location
from airflow_rcf.expressions.fields import find_field
from airflow_rcf.expressions.numbers import DecimalStyle
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.source import Conventions, Source, SourceContext, StoredCopy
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


class Ingest(Source):
    """Reads a source and parses it into records. Each file is kept, with its size and checksum."""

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
        if self.control_totals:
            self._check_figures(self.control_totals, validation)

    def _check_figures(self, totals: ControlTotals, validation: Validation) -> None:
        for one in totals.figures:
            if one.part == "Marker" and not getattr(self.source, "file_availability_marker", None):
                validation.error(one.place("part"), 'There is no marker to read. Set "fileAvailabilityMarker".')
            elif one.part in ("Header", "Trailer") and not isinstance(self.parser, TextParser):
                validation.error(one.place("part"), f'{self.parser.title()} files have no lines. Use "statedIn".')

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.source.fields_read())

    def reads_by_date(self) -> bool:
        """A date in the marker or the copy's name does not count: the same file would be read on any day."""
        picks_part_by_date = self.parser.is_dated(*self.parser.selected_by)
        return self.is_dated("path") or self.source.reads_by_date(self.path or "") or picks_part_by_date

    def read(self, ctx: SourceContext) -> None:
        totals = ControlTotalsCheck(self.control_totals, self.path or self.source.title(), ctx.dates)
        for payload in self.source.payloads(ctx.request(self.path or "")):
            if payload.save:
                self._parse(payload, ctx.store_copy(payload.save), totals, ctx)
            else:
                file = SourceFile(payload.name, payload.modified, part_of=payload.part_of)
                ctx.add(file, payload.rows, self._conventions(self.source.has_columns), totals.begin_file(payload.name))
                totals.end_file(lambda part: [], is_whole=not ctx.is_full)
            if ctx.is_full:
                break
        self._check_fields(ctx)
        totals.end(lambda part: self._marker_lines(ctx), is_whole=not ctx.is_full)

    def _conventions(self, has_columns: bool) -> Conventions:
        return Conventions(
            null_values=self.null_values,
            decimal_style=_DECIMAL_STYLES[self.decimal_separator],
            label_field=self.row_identifier_field,
            has_columns=has_columns,
        )

    def _parse(self, payload: Payload, copy: StoredCopy, totals: ControlTotalsCheck, ctx: SourceContext) -> None:
        self._copy(payload.name, copy.path, ctx)
        policy = self.source.on_multiple_files if isinstance(self.source, FileConnector) else None
        required = list(ctx.fields.required)
        if self.control_totals:
            required += self.control_totals.fields_read()
        for name, path in self._contents(copy.path, payload.name, ctx):
            file = SourceFile(
                name, payload.modified, copy.size, copy.sha256, copy.key, policy=policy, part_of=payload.part_of
            )
            mark = partial(setattr, file, "lists_only_changes", True)
            request = ParseRequest(name, required, ctx.fields.wanted, ctx.fields.is_read_whole, ctx.note, mark)
            batches = self.parser.read(path, request)
            ctx.add(file, batches, self._conventions(self.parser.has_columns), totals.begin_file(name))
            totals.end_file(partial(self._lines, path, request), is_whole=not ctx.is_full)
            if ctx.is_full:
                return

    def _copy(self, name: str, file: Path, ctx: StepContext) -> None:
        if self.copy_to is None:
            return
        path, system = self.copy_to.path, self.copy_to.system
        path = system.locate(path + posixpath.basename(name) if path.endswith("/") else path)
        first = ctx.once(("copy", path), lambda: name)
        if first != name:
            raise Stop(
                f"{first} and {name} would both be copied to {path}. Narrow the pattern, or set onMultipleFiles."
            )
        if not ctx.options.is_dry:
            with system.open(ctx.environment) as files:
                files.upload(file, path)
        ctx.wrote(f"Copied {name} to {path}.")

    def _lines(self, path: Path, request: ParseRequest, part: FilePart) -> list[str]:
        assert isinstance(self.parser, TextParser)
        with self.parser.open(path, request) as text:
            return ends_of(text, part)

    def _marker_lines(self, ctx: StepContext) -> list[str]:
        assert isinstance(self.source, FileConnector)
        with self.source.open(ctx.environment) as files:
            for marker in files.match(self.source.marker_for(self.path or "") or "")[-1:]:
                copy = ctx.scratch / "marker"
                files.download(marker.path, copy)
                with copy.open(encoding="utf-8-sig", errors="replace") as text:
                    return ends_of(text, "Marker")
        return []

    def _contents(self, path: Path, name: str, ctx: StepContext) -> Iterator[tuple[str, Path]]:
        if self.decryption:
            plain = ctx.scratch / "decrypted"
            plain.unlink(missing_ok=True)
            self.decryption.decrypt(path, plain, name)
            path = plain
        return unpacked(path, name, ctx.scratch)

    def _check_fields(self, ctx: SourceContext) -> None:
        files = [file for file in ctx.files if file.records]
        if not files:
            return
        names = merged_names(*(file.names for file in files))
        if missing := [name for name in ctx.fields.required if find_field(name, names) is None]:
            message = f"{files[0].name}: {missing_columns(missing, names)}"
            was_parsed = files[0].key is not None
            if self.parser.has_columns if was_parsed else self.source.has_columns:
                raise Stop(message)
            ctx.note(f"{message} It is taken as empty.")
        if self.row_identifier_field and find_field(self.row_identifier_field, names) is None:
            ctx.note(f'{files[0].name} has no field "{self.row_identifier_field}" to label its rows with.')
