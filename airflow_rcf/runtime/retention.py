"""Removes the flows of old runs. Reports, failed records, persisted records, source files and history stay."""

import logging
import re
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from airflow_rcf.flows.run import Run
from airflow_rcf.runtime.start import resume_run
from airflow_rcf.settings.errors import RcfError, Stop
from airflow_rcf.store.base import Store

log = logging.getLogger(__name__)
_DUE = "uncleaned"
"""Holds `<day>/<run's folder>` for each run that still has flows, so that no cleaning has to list every run."""
_RUNS_AT_A_TIME = 25
_FLOW = re.compile(r"steps/(?P<step>[^/]+)/[^/]+/flows/(?P<port>[^/]+)(?=/)")


def apply_retention(run: Run) -> None:
    """Put this run down for cleaning, and clean those, of any dataflow, that are due. A fault is only logged."""
    from airflow.sdk import conf

    try:
        schedule_cleanup(run.store, run.folder, now := datetime.now(UTC))
        if (days := int(conf.get("rcf", "keep_flows_days"))) > 0:
            clean_up(run.store, now - timedelta(days))
    except (RcfError, OSError, ValueError, OverflowError) as error:
        log.warning("Old flows were not cleaned up, as [rcf] keep_flows_days asks: %s", error)


def schedule_cleanup(store: Store, folder: str, changed: datetime) -> None:
    store.write(f"{_DUE}/{changed.astimezone(UTC):%F}/{folder}", b"")


def clean_up(store: Store, before: datetime) -> None:
    """Clean some of the runs that have not changed since a day earlier than this."""
    last_day = f"{before.astimezone(UTC):%F}"
    days = [f"{_DUE}/{day}" for day in store.folders(_DUE) if day < last_day]
    for mark in islice((mark for day in days for mark in store.keys(day)), _RUNS_AT_A_TIME):
        folder = mark.split("/", 2)[2]
        if (changed := store.last_change(folder)) and f"{changed:%F}" >= last_day:
            schedule_cleanup(store, folder, changed)
        elif changed:
            _remove_flows(store, folder)
        store.remove(mark)
    for day in days:
        if not store.keys(day):
            store.remove(day)


def _remove_flows(store: Store, folder: str) -> None:
    try:
        run = resume_run(store, folder, Path())
    except Stop as error:
        log.warning("The flows of %s are kept, since it cannot be told which were persisted: %s", folder, error)
        return
    persisted = {(step.key, step.processor.ports[0]) for step in run.steps if step.persists}
    flows = filter(None, (_FLOW.match(key, len(folder) + 1) for key in store.keys(folder)))
    for flow in {match[0] for match in flows if match.groups() not in persisted}:
        store.remove(f"{folder}/{flow}")
    log.info("Removed the flows of %s.", folder)
