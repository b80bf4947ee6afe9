"""Processors that work a batch at a time."""

from abc import abstractmethod
from collections.abc import Mapping
from enum import Enum, auto
from typing import ClassVar

from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.processor import Processor
from airflow_rcf.records.batch import Records

BatchesByPort = Mapping[str, Records]


class Batching(Enum):
    """How much of its input a row processor must see at once."""

    EACH = auto()
    """Each batch stands alone, so it can go from one step to the next without being stored."""
    LOOK_AHEAD = auto()
    """It reads `ctx.input.batches()` first. `ROW` then tells which of those records `apply` is given."""
    WHOLE = auto()
    """It is given all its records as one batch."""


class RowProcessor(Processor):
    """A processor that makes batches of records into other batches, and changes nothing outside the run."""

    drops_records: ClassVar[bool] = False
    """Whether it accounts for the records that it does not return. If not, they still travel on to a Set."""

    @abstractmethod
    def apply(self, records: Records, ctx: StepContext) -> Records | BatchesByPort:
        """The batch for the first port, or a batch for each port. It is never given an empty one.

        Rejected records must come out too, mapped and looked up like the rest, so that a sink can tell whose they are.
        """

    def finish(self, ctx: StepContext) -> None:
        """Called once, after the last batch."""

    @property
    def batching(self) -> Batching:
        return Batching.EACH
