"""Where each file of a run is kept. No other module spells a key under `runs/`."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import msgspec

from airflow_rcf.runs.receipt import Receipt
from airflow_rcf.runs.start import FORMAT_VERSION, Start
from airflow_rcf.settings.errors import Stop
from airflow_rcf.settings.names import slug
from airflow_rcf.store.base import Damaged, Store
from airflow_rcf.store.path import StorePath

_RUNS, _REPORT = "runs", "report.json"
_FLOW = re.compile(r"steps/(?P<step>[^/]+)/[^/]+/flows/(?P<port>[^/]+)(?=/)")


@dataclass(frozen=True)
class AttemptFolder:
    """What one attempt at a step stores, apart from its receipt."""

    path: StorePath

    def flow(self, port: str) -> StorePath:
        return self.path / "flows" / port

    def table_part(self, table: str, number: int) -> StorePath:
        return self.path / table / f"{number:05}.parquet"

    def plan(self, entity: str) -> StorePath:
        """A folder for a dry run's plan. That of a real run is kept in the journal."""
        return self.path / "plan" / slug(entity)

    def source_file(self, number: int) -> StorePath:
        return self.path / "files" / f"{number:05}"


@dataclass(frozen=True)
class RunFolder:
    """One run's place in a store."""

    store: Store
    key: str
    """`runs/<dataflow>/<run>`."""

    @classmethod
    def of(cls, store: Store, dataflow_id: str, run_id: str) -> "RunFolder":
        name = slug(run_id)
        if name != run_id:
            # A checksum keeps apart ids that differ only in what a folder's name cannot hold.
            name += f"-{hashlib.sha256(run_id.encode()).hexdigest()[:6]}"
        return cls.named(store, slug(dataflow_id), name)

    @classmethod
    def named(cls, store: Store, dataflow_id: str, name: str) -> "RunFolder":
        """By the name of the folder, rather than by the run's id."""
        return cls(store, f"{_RUNS}/{dataflow_id}/{name}")

    @classmethod
    def reported(cls, store: Store, dataflow_id: str | None = None) -> list["RunFolder"]:
        """The runs that have a report, of one dataflow or of all."""
        keys = store.keys(f"{_RUNS}/{slug(dataflow_id)}" if dataflow_id else _RUNS)
        return [cls(store, key.removesuffix(f"/{_REPORT}")) for key in keys if key.split("/")[3:] == [_REPORT]]

    @staticmethod
    def dataflow_ids(store: Store) -> list[str]:
        """Those that have a run."""
        return store.folders(_RUNS)

    def __str__(self) -> str:
        return self.key

    def belongs_to(self, dataflow_id: str) -> bool:
        """Whether the key, which a user may have typed, has the form of one of that dataflow's runs."""
        return re.fullmatch(rf"{_RUNS}/{re.escape(dataflow_id)}/[\w-]+", self.key) is not None

    @property
    def dataflow_id(self) -> str:
        return self.key.split("/")[1]

    @property
    def name(self) -> str:
        return self.key.split("/")[2]

    @property
    def _path(self) -> StorePath:
        return StorePath(self.store, self.key)

    # The run as a whole

    @property
    def start(self) -> StorePath:
        return self._path / "start.json"

    def read_start(self) -> Start:
        stored = self.start.read_json(dict[str, Any])
        if stored is None:
            raise Stop(f"The store has no run {self}. It never started, or this machine does not share the store.")
        version = stored.get("format")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise Stop(f"{self} has format {version}, from a later airflow-rcf. Upgrade to open it.")
        try:
            return msgspec.convert(stored, Start)
        except msgspec.ValidationError as error:
            raise Damaged(self.start.key, error) from None

    @property
    def report(self) -> StorePath:
        return self._path / _REPORT

    @property
    def problems(self) -> StorePath:
        return self._path / "problems.parquet"

    @property
    def failed(self) -> StorePath:
        """The failed and flagged records, whole."""
        return self._path / "failed.parquet"

    @property
    def waiting(self) -> StorePath:
        """A folder with a sentence for each step that is waiting for files now."""
        return self._path / "waiting"

    @property
    def mail(self) -> StorePath:
        """A folder that marks the mail that has been sent."""
        return self._path / "mail"

    # Its steps, each by its key

    def _step(self, step: str) -> StorePath:
        return self._path / "steps" / step

    def receipt(self, step: str) -> StorePath:
        return self._step(step) / "receipt.json"

    def read_receipt(self, step: str) -> Receipt | None:
        return self.receipt(step).read_json(Receipt)

    def attempt(self, step: str, attempt: str) -> AttemptFolder:
        return AttemptFolder(self._step(step) / attempt)

    def consumed_input(self, step: str) -> StorePath:
        """A folder for what a source cannot read twice, such as a queue's messages. It outlasts each attempt."""
        return self._step(step) / "kept"

    def checkpoint(self, step: str, start: Start) -> StorePath:
        """A file in which a step tells its retries how far it got. Clearing the whole run gives a new one."""
        return self._step(step) / f"copied-{start.attempt}"

    def remove_flows(self, kept: Collection[tuple[str, str]]) -> None:
        """Remove every flow but those of these steps and ports."""
        flows = filter(None, map(_FLOW.match, self._path.files()))
        for flow in {match[0] for match in flows if match.groups() not in kept}:
            (self._path / flow).remove()
