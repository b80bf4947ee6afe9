"""What one attempt at a step did. It is written last, so a step without one did nothing that counts."""

from datetime import datetime

from msgspec import Struct

from airflow_rcf.records.flow import FlowRef
from airflow_rcf.records.parts import Part

LEDGER, MEMBERS = "ledger", "members"


class SourceFile(Struct):
    name: str
    modified: datetime | None = None
    size: int | None = None
    sha256: str | None = None
    key: str | None = None
    """Where the store keeps its bytes."""
    records: int = 0
    names: list[str] = []
    policy: str | None = None
    """Its Ingest's `onMultipleFiles`."""
    part_of: str | None = None
    """Files that share this, as the pages of one reply do, count as one."""
    lists_only_changes: bool = False


class Receipt(Struct):
    attempt: str
    basis: dict[str, str]
    """The attempts that it built on. If one of them has been run again since, this receipt is stale."""
    stop: str | None = None
    """Why the step did not finish."""
    read: int = 0
    files: list[SourceFile] = []
    has_columns: bool = True
    """Whether a field that its records lack is a fault, as it is in a table."""
    flows: dict[str, FlowRef] = {}
    tables: dict[str, list[str]] = {}
    """The keys of each table's parts: the ledger, and whatever the processor leaves for later steps."""
    tallies: dict[str, int] = {}
    notes: list[str] = []
    errors: list[str] = []
    """Faults that let the run go on, and make it end `Errored`."""
    attention: list[str] = []
    """What a person must act on, although the run may complete."""
    written: list[str] = []
    """What it wrote, in a sentence or two."""
    plan: dict[str, dict[str, int]] = {}
    """For each entity, how many were new, changed, removed and unchanged, or were just written."""
    held: dict[str, int] = {}
    """For each entity, how many changes wait for approval."""
    changes: list[str] = []
    """The first of the changes, in words."""
    seconds: float = 0

    @property
    def parts(self) -> list[Part]:
        """Those of all its flows."""
        return [part for flow in self.flows.values() for part in flow.parts]

    @property
    def left_some_unread(self) -> bool:
        """For a source: whether its flow has, beside what it read, a placeholder for records that it did not."""
        return sum(part.rows for part in self.parts) > self.read
