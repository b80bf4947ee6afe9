"""What a File trigger sees."""

import hashlib
import logging
from datetime import UTC, datetime

from airflow_rcf.connectors.site import Site
from airflow_rcf.definition.arrivals import file_source, watched_steps
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.runtime.waiting import look
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.secrets import reveal
from airflow_rcf.settings.tokens import Tokens

log = logging.getLogger(__name__)


def delivery(dataflow: Dataflow, dates: Dates) -> set[str]:
    """A checksum of each file's name, time and size. Empty until all that a run needs is there and has settled."""
    found: set[str] = set()
    site = Site(dataflow.documents.folder.absolute(), dataflow.details.connection_id)
    for step in watched_steps(dataflow.steps):
        source = file_source(step.settled(Tokens(dates, reveal)))
        assert source
        sighting = look(source, site)
        ages = (abs(datetime.now(UTC) - entry.modified).total_seconds() for entry in sighting.entries)
        if (sighting.lack and not sighting.is_optional) or any(age < source.system.settle_seconds for age in ages):
            log.info("%s", sighting.lack or f"The files of {step.name} are still arriving.")
            return set()
        facts = (f"{entry.path}|{entry.modified.timestamp()}|{entry.size}" for entry in sighting.entries)
        found |= {hashlib.sha256(each.encode()).hexdigest()[:16] for each in facts}
    return found
