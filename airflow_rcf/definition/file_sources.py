"""Which of a dataflow's steps read files that come from outside."""

from collections.abc import Sequence
from typing import NamedTuple

from airflow_rcf.connectors.files import FileConnector
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.step import Step
from airflow_rcf.processors.ingest import Ingest
from airflow_rcf.processors.transfer import Transfer


class FileSource(NamedTuple):
    system: FileConnector
    path: str
    waits_for_data: bool = False

    @property
    def waits(self) -> bool:
        return self.waits_for_data or bool(self.system.file_availability_marker)


def file_source(processor: Processor) -> FileSource | None:
    if isinstance(processor, Transfer):
        return FileSource(processor.source.system, processor.source.path)
    if isinstance(processor, Ingest) and isinstance(processor.source, FileConnector):
        return FileSource(processor.source, processor.path or "", processor.wait_for_file)
    return None


def watched_steps(steps: Sequence[Step]) -> list[Step]:
    """Those that read files before the run has written any, which may be what a later step reads."""
    watched = []
    for step in steps:
        if file_source(step.processor):
            watched.append(step)
        if step.is_sink and step.processor.subject == "files":
            break
    return watched
