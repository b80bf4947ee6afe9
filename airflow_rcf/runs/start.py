"""What a run was started with."""

from datetime import datetime
from typing import Any

import msgspec

from airflow_rcf.settings.calendars import Dates

FORMAT_VERSION = 1


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """What whoever started the run asked for."""

    row_limit: int | None = None
    force: bool = False
    """Write even what a run for a later date has since changed, or a file that was loaded under another date."""
    is_backfill: bool = False
    is_dry: bool = False
    """Read and look up, write nothing, and report what would change."""
    replay: str | None = None
    """The text of an earlier run's file of failed records, as mended."""
    earlier_replays: list[str] = []
    """The same of each earlier replay of that run, oldest first."""
    overrides: dict[str, Any] = {}
    """Values for this run alone, under keys such as `Ingest-1:batchSize`."""


class Start(msgspec.Struct, frozen=True, kw_only=True):
    """Stored when a run starts, so that every task of it works from the same definition and dates."""

    format: int = FORMAT_VERSION
    attempt: str
    began: datetime
    dates: Dates
    options: Options
    definition: str
    """The name of the definition's file, among the `documents`."""
    documents: dict[str, str]
    graph: str
