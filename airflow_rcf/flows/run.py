"""One run of a dataflow: what it started with, and the receipts of its steps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from airflow_rcf.connectors.environment import Environment
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.step import Step
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runs.history import History
from airflow_rcf.runs.receipt import Receipt, SourceFile
from airflow_rcf.runs.start import Start
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store

Receipts = dict[Step, Receipt]


@dataclass(frozen=True)
class Run:
    folder: RunFolder
    dataflow_id: str
    steps: Sequence[Step]
    max_errors: int | None
    environment: Environment
    start: Start
    ignored_portfolio_codes: Sequence[str] = ()

    @property
    def store(self) -> Store:
        return self.folder.store

    @property
    def history(self) -> History:
        return History(self.store, self.dataflow_id, self.environment.connection_id, self.start.options.is_dry)

    @cached_property
    def replay(self) -> Replay | None:
        text, earlier = self.start.options.replay, self.start.options.earlier_replays
        return Replay(text, self.dataflow_id, self.store, earlier) if text else None

    def step(self, key: str) -> Step:
        return next(step for step in self.steps if step.key == key)

    def ancestors(self, step: Step) -> list[Step]:
        """Every step that this one waits for, however far back, in order."""
        return [earlier for earlier in self.steps if earlier.key in step.ancestors]

    def basis(self, step: Step, receipts: Receipts) -> dict[str, str]:
        """The attempts that an attempt at this step would build on now."""
        attempts = {earlier.key: receipt.attempt for earlier, receipt in receipts.items()}
        return {"start": self.start.attempt} | {key: attempts[key] for key in step.after}

    def receipts(self, steps: Iterable[Step]) -> Receipts:
        """The receipts of these steps, up to the first that stopped, and short of any that is missing or stale."""
        found: Receipts = {}
        for step in steps:
            receipt = self.folder.read_receipt(step.key)
            if receipt is None or receipt.basis != self.basis(step, found):
                break
            found[step] = receipt
            if receipt.stop:
                break
        return found

    def receipts_before(self, step: Step) -> Receipts:
        """The receipts of all the step's ancestors. Raises `Stop` unless each has finished."""
        ancestors = self.ancestors(step)
        found = self.receipts(ancestors)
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
    """The files that these steps read, by the number that records carry."""
    return {
        FILE_NUMBERS.make(step.number, at): file
        for step, receipt in receipts.items()
        for at, file in enumerate(receipt.files)
    }
