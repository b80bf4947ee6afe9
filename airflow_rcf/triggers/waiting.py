"""Waiting for a step's marker or data files. A sensor, a File trigger and `rcf run --wait` all look in this way."""

import logging
import time
from dataclasses import dataclass, field

from airflow_rcf.connectors.files import FileEntry, Files
from airflow_rcf.definition.file_sources import FileSource, file_source
from airflow_rcf.flows.executor.steps import stop_step
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.errors import Stop, Transient
from airflow_rcf.settings.secrets import redact, reveal
from airflow_rcf.settings.tokens import Tokens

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
    run.receipts_before(step)  # a step that could not run has nothing to wait for
    notice = run.folder.waiting / step.key
    try:
        awaited = _awaited(run, step, is_last_look)
        if awaited and is_last_look:
            raise Stop(f"{awaited} {step.name} has stopped waiting.")
    except Stop as error:
        message = redact(str(error))
        notice.remove()
        stop_step(run, step, message)
        raise Stop(message) from None
    if awaited:
        log.info("%s", awaited)
        notice.write_text(awaited)
    else:
        notice.remove()
    return not awaited


def wait_for_files(run: Run, step: Step, seconds: float) -> None:
    """Returns at once for a step that waits for nothing. Raises `Stop` when the time is up."""
    source = file_source(step.processor)
    if source is None or not source.waits:
        return
    give_up = time.monotonic() + seconds
    while not has_arrived(run, step, is_last_look=time.monotonic() >= give_up):
        time.sleep(max(0, min(give_up - time.monotonic(), _SECONDS_BETWEEN_LOOKS)))


def _awaited(run: Run, step: Step, is_last_look: bool) -> str | None:
    source = file_source(step.resolve_tokens(Tokens(run.start.dates, reveal)))
    if source is None or run.start.options.replay:
        return None
    try:
        with source.system.open(run.environment) as files:
            listing = list_files(files, source)
    except Transient as error:
        path = source.system.marker_for(source.path) or source.system.locate(source.path)
        return redact(f"{path} could not be looked for. {error}")
    has_only_marker = bool(listing.markers) and not source.waits_for_data
    return None if has_only_marker or (is_last_look and listing.is_optional) else listing.awaited
