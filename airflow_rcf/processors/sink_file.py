"""Writes records to a file."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

from airflow_rcf.connectors.files import Location
from airflow_rcf.expressions.fields import ERROR, Fields
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.field_use import FieldUse
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.contract import WRITERS, Writer
from airflow_rcf.formats.packing import Packing
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import plural
from airflow_rcf.settings.keys import Inline, setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName
from airflow_rcf.settings.secrets import MASK


class SinkFile(Packing, Sink):
    """Writes one file, which appears whole or not at all. A run that read no records writes none."""

    aliases: ClassVar = ("FileExport",)
    flat_labels = {"destinationType": ("destination", "type"), "outputPath": ("destination", "path")}
    subject = "files"

    writer: Annotated[Writer, Inline("format", WRITERS, also=("outputFormat",))]
    destination: Location = setting("Where the file goes. The path is used as given.", published=True)
    column_order: list[FieldName] = setting("Write these fields only, in this order.", [])

    def check(self, validation: Validation) -> None:
        super().check(validation)
        if self.destination.path.endswith("/"):
            validation.error(self.destination.place("path"), "This path is a folder. Give the file a name.")

    @property
    def _chosen(self) -> list[str]:
        return [str(name) for name in dict.fromkeys(self.column_order or self.writer.fields_read())]

    def field_use(self) -> FieldUse:
        return FieldUse(reads=self.fields_read(), reads_all=not self._chosen)

    def lint(self, step: Step, earlier: Sequence[Step], validation: Validation) -> None:
        if MASK in self._address[1]:
            return
        for other in reversed(earlier):
            if not isinstance(other.processor, SinkFile):
                return  # it may take an export away
            if other.processor._address == self._address:
                why = f"would write over the file of {other.name}. Merge their flows."
                validation.error(step.place, f"{step.name} {why}")
                return

    @property
    def _address(self) -> tuple[str, str]:
        system = self.destination.system
        return system.describe(), system.locate(self.destination.path)

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        names = self._chosen or ctx.input.names
        objections = Value(records.flags(False), self.writer.objections(records, names))
        return {name: records[name] for name in names if records.find(name)} | {ERROR: objections}

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        if not _has_input(ctx):
            return
        file, system = ctx.scratch / "export", self.destination.system
        with file.open("wb") as out:
            self.writer.write(map(Fields, staged.rows), self._chosen or ctx.input.names, out)
        path = system.locate(self.destination.path)
        with system.open(ctx.environment) as files:
            files.upload(self.pack(file, path, ctx.scratch, self.writer.suffix), path)
        for rows in staged.rows:
            ctx.ledger.add("loaded", rows)
        ctx.wrote(f"Wrote {plural(len(staged.rows), 'record')} to {path}.")
        ctx.changed("files", {"written": 1})

    def dry_write(self, staged: Staged, ctx: SinkContext) -> None:
        if _has_input(ctx):
            super().dry_write(staged, ctx)
            ctx.changed("files", {"written": 1})


def _has_input(ctx: StepContext) -> bool:
    return any(file.records for file in ctx.input.files.values())
