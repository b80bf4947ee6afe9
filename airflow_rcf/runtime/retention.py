"""Removes the flows of old runs. Reports, failed records, persisted records, source files and history stay."""

import logging
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from airflow_rcf.flows.run import Run
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.start import resume_run
from airflow_rcf.settings.errors import RcfError, Stop
from airflow_rcf.store.base import Store

log = logging.getLogger(__name__)
_DUE = "uncleaned"
"""Holds `<day>/<run's folder>` for each run that still has flows, so that no cleaning has to list every run."""
_RUNS_AT_A_TIME = 25


def apply_retention(run: Run) -> None:
    """Schedule this run's cleaning, and clean those, of any dataflow, that are due. A fault is only logged."""
    from airflow.sdk import conf

    now = datetime.now(UTC)
    try:
        schedule_cleanup(run.folder, now)
        days = int(conf.get("rcf", "keep_flows_days"))
        if days > 0:
            clean_up(run.store, now - timedelta(days))
    except (RcfError, OSError, ValueError, OverflowError) as error:
        log.warning("Old flows were not cleaned up, as [rcf] keep_flows_days asks: %s", error)


def schedule_cleanup(folder: RunFolder, changed: datetime) -> None:
    """Mark the run to be looked at once the day on which it last changed is old enough."""
    folder.store.write(f"{_DUE}/{changed.astimezone(UTC):%F}/{folder}", b"")


def clean_up(store: Store, before: datetime) -> None:
    """Clean some of the runs that have not changed since a day earlier than this."""
    last_day = f"{before.astimezone(UTC):%F}"
    days = [f"{_DUE}/{day}" for day in store.folders(_DUE) if day < last_day]
    for mark in islice((mark for day in days for mark in store.keys(day)), _RUNS_AT_A_TIME):
        folder = RunFolder(store, mark.split("/", 2)[2])
        changed = store.last_change(folder.key)
        if changed and f"{changed:%F}" >= last_day:
            schedule_cleanup(folder, changed)
        elif changed:
            _remove_flows(folder)
        store.remove(mark)
    for day in days:
        if not store.keys(day):
            store.remove(day)


def _remove_flows(folder: RunFolder) -> None:
    try:
        run = resume_run(folder, Path())
    except Stop as error:
        log.warning("The flows of %s are kept, since it cannot be told which were persisted: %s", folder, error)
        return
    folder.remove_flows(kept={(step.key, step.processor.ports[0]) for step in run.steps if step.persists})
    log.info("Removed the flows of %s.", folder)
