"""What a run was started with."""

from datetime import datetime
from typing import Any, Literal

import msgspec

from airflow_rcf.settings.calendars import Dates

FORMAT_VERSION = 2
RunKind = Literal["load", "replay", "approval", "undo", "history"]

FOLLOWED_KINDS = ("load", "replay", "approval")
"""The runs that deliver data, and so are followed by the definition's own mail and post-process tasks."""


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """What whoever started the run asked for."""

    row_limit: int | None = None
    force: bool = False
    """Write what the rules would hold back or skip."""
    is_backfill: bool = False
    is_dry: bool = False
    """Read, look up and plan, write nothing, and report what would change."""
    replay: str | None = None
    """The text of an earlier run's file of failed records, as mended."""
    earlier_replays: list[str] = []
    """The same of each earlier replay of that run, oldest first."""
    overrides: dict[str, Any] = {}
    """Values for this run alone, under keys such as `Ingest-1:batchSize`."""
    approve: str | None = None
    """The folder of a run whose held changes are to be applied."""
    portfolio: str | None = None
    """The only `scope/code` to approve."""
    undo: str | None = None
    """The folder of a run whose changes are to be reversed."""
    history: list[str] = []
    """Words to look for in the journal."""
    user: str | None = None
    reason: str | None = None

    @property
    def kind(self) -> RunKind:
        if self.approve:
            return "approval"
        if self.undo:
            return "undo"
        if self.history:
            return "history"
        return "replay" if self.replay else "load"

    @property
    def reads_sources(self) -> bool:
        """Whether the run takes records through the definition's steps. Other runs work from the journal."""
        return self.kind in ("load", "replay")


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
    about: str | None = None
    """The folder of the run that it replays, approves or undoes."""
    refusal: str | None = None
    """Why it was not allowed to start. Such a run is stored only to be reported."""
