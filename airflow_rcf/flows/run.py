"""One run of a dataflow: what it started with, and the receipts of its steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.step import Step
from airflow_rcf.records.columns import FILES_PER_STEP
from airflow_rcf.runs.receipt import Receipt, SourceFile
from airflow_rcf.settings.calendars import Dates
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.names import slug
from airflow_rcf.store.base import Store

FORMAT_VERSION = 1
START = "start"
Receipts = dict[Step, Receipt]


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


@dataclass(frozen=True)
class Run:
    store: Store
    folder: str
    dataflow_id: str
    steps: Sequence[Step]
    max_errors: int | None
    environment: Environment
    start: Start

    @property
    def history(self) -> str:
        """The folder in which all runs of this dataflow remember what they wrote to this book."""
        return f"history/{self.dataflow_id}/{slug(self.environment.connection_id)}"

    @cached_property
    def replay(self) -> Replay | None:
        return Replay(text, self.dataflow_id, self.store) if (text := self.start.options.replay) else None

    @property
    def last_writer_key(self) -> str:
        """Holds when the last run to write for this date began, its folder, and that of any run that it replayed."""
        return f"{self.history}/dates/{self.start.dates.run_date}"

    def step(self, key: str) -> Step:
        return next(step for step in self.steps if step.key == key)

    def folder_of(self, step: Step) -> str:
        return f"{self.folder}/steps/{step.key}"

    def receipt_key(self, step: Step) -> str:
        return f"{self.folder_of(step)}/receipt.json"

    def receipt(self, step: Step) -> Receipt | None:
        data = self.store.read(self.receipt_key(step))
        return None if data is None else msgspec.json.decode(data, type=Receipt)

    def basis(self, step: Step, receipts: Receipts) -> dict[str, str]:
        attempts = {earlier.key: receipt.attempt for earlier, receipt in receipts.items()}
        return {START: self.start.attempt} | {key: attempts[key] for key in step.after}

    def ancestors(self, step: Step) -> list[Step]:
        """Every step that this one waits for, however far back, in order."""
        keys = set(step.after)
        for earlier in reversed(self.steps):
            if earlier.key in keys:
                keys.update(earlier.after)
        return [earlier for earlier in self.steps if earlier.key in keys]

    def receipts(self, steps: Iterable[Step]) -> Receipts:
        """The receipts of these steps, up to the first that stopped, and short of any that is missing or stale."""
        found: Receipts = {}
        for step in steps:
            receipt = self.receipt(step)
            if receipt is None or receipt.basis != self.basis(step, found):
                break
            found[step] = receipt
            if receipt.stop:
                break
        return found

    def receipts_before(self, step: Step) -> Receipts:
        found = self.receipts(ancestors := self.ancestors(step))
        for earlier in ancestors:
            if earlier not in found or found[earlier].stop:
                raise Stop(
                    f"{step.name} needs {earlier.name}, which has not finished since the steps before it last ran. "
                    f"Clear {earlier.key} with its downstream tasks."
                )
        return found

    def table(self, name: str, receipts: Iterable[Receipt]) -> pl.LazyFrame | None:
        """All that these receipts hold of a table."""
        parts = [self.store.scan(key) for receipt in receipts for key in receipt.tables.get(name, ())]
        return pl.concat(parts) if parts else None


def files_of(receipts: Receipts) -> dict[int, SourceFile]:
    """By the number that records carry."""
    return {
        step.number * FILES_PER_STEP + at: file
        for step, receipt in receipts.items()
        for at, file in enumerate(receipt.files)
    }
