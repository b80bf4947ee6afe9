"""Writes records to a file."""

from typing import Annotated, ClassVar

from airflow_rcf.connectors.files import Location
from airflow_rcf.expressions.fields import ERROR, Fields
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.formats.contract import WRITERS, Writer
from airflow_rcf.formats.packing import Packing
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import plural
from airflow_rcf.settings.keys import Inline, setting
from airflow_rcf.settings.model import Validation
from airflow_rcf.settings.names import FieldName


class SinkFile(Packing, Sink):
    """Writes one file, which appears whole or not at all. A run that read no records writes none."""

    aliases: ClassVar = ("FileExport",)
    flat_labels = {"destinationType": ("destination", "type"), "outputPath": ("destination", "path")}
    subject = "files"
    replayed_by = None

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

    @property
    def reads_all(self) -> bool:
        return not self._chosen

    def prepare(self, records: Records, work: Work) -> dict[str, Value]:
        names = self._chosen or work.input_names
        objections = Value(records.flags(False), self.writer.objections(records, names))
        return {name: records[name] for name in names if records.find(name)} | {ERROR: objections}

    def write(self, staged: Staged, work: Work) -> None:
        if not any(receipt.read for receipt in work.earlier.values()):
            return
        file, system = work.scratch / "export", self.destination.system
        with file.open("wb") as out:
            self.writer.write(map(Fields, staged.rows), self._chosen or work.input_names, out)
        path = system.locate(self.destination.path)
        with system.open(work.run.environment) as files:
            files.upload(self.pack(file, path, work.scratch, self.writer.suffix), path)
        for rows in staged.rows:
            work.ledger.add("loaded", rows)
        work.wrote(f"Wrote {plural(len(staged.rows), 'record')} to {path}.")
