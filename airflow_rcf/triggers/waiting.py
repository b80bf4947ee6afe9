"""Waiting for a step's marker or data files. A sensor, a File trigger and `rcf run --wait` all look in this way."""

import logging
import time
from contextlib import closing
from dataclasses import dataclass, field

from airflow_rcf.connectors.files import FileEntry, Files
from airflow_rcf.definition.file_sources import FileSource, file_source
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.secrets import redact

log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 5


@dataclass(frozen=True)
class Listing:
    markers: list[FileEntry] = field(default_factory=list)
    data: list[FileEntry] = field(default_factory=list)
    awaited: str | None = None
    """What is still awaited, in words."""
    is_optional: bool = False
    """Whether the step can do without it."""


def list_files(files: Files, source: FileSource) -> Listing:
    system = source.system
    pattern, marker, where = system.locate(source.path), system.marker_for(source.path), system.describe()
    markers = files.match(marker) if marker else []
    if marker and not markers:
        return Listing(awaited=redact(f"The marker file {marker} has not come ({where})."))
    if data := [entry for entry in files.match(pattern) if marker == pattern or entry not in markers]:
        return Listing(markers, data)
    return Listing(markers, [], redact(f"No file that matches {pattern} has come ({where})."), system.allow_no_files)


def has_arrived(run: Run, step: Step, is_last_look: bool) -> bool:
    """Whether the step can go on. If not at the last look, it is stopped, and the report names the missing file."""
    with closing(Work(run, step, run.receipts_before(step))) as work:
        try:
            awaited = _awaited(work, is_last_look)
            if awaited and is_last_look:
                raise Stop(f"{awaited} {step.name} has stopped waiting.")
        except Stop as error:
            run.store.remove(_notice(run, step))
            work.begin()
            work.sign(message := redact(str(error)))
            raise Stop(message) from None
    if awaited:
        log.info("%s", awaited)
        run.store.write(_notice(run, step), awaited.encode())
    else:
        run.store.remove(_notice(run, step))
    return not awaited


def wait_for_files(run: Run, step: Step, seconds: float) -> None:
    """Returns at once for a step that waits for nothing. Raises `Stop` when the time is up."""
    source, give_up = file_source(step.processor), time.monotonic() + seconds
    while source and source.waits and not has_arrived(run, step, (left := give_up - time.monotonic()) <= 0):
        time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))


def notices_folder(run_folder: str) -> str:
    """Holds a sentence for each step that is waiting now."""
    return f"{run_folder}/waiting"


def _notice(run: Run, step: Step) -> str:
    return f"{notices_folder(run.folder)}/{step.key}"


def _awaited(work: Work, is_last_look: bool) -> str | None:
    source = file_source(work.processor)
    if source is None or work.run.start.options.replay:
        return None
    try:
        with source.system.open(work.run.environment) as files:
            listing = list_files(files, source)
    except Transient as error:
        path = source.system.marker_for(source.path) or source.system.locate(source.path)
        return redact(f"{path} could not be looked for. {error}")
    has_only_marker = bool(listing.markers) and not source.waits_for_data
    return None if has_only_marker or (is_last_look and listing.is_optional) else listing.awaited
