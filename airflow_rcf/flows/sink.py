"""Processors that write records. Each checks all its records before it writes any."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence

from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.step import Step
from airflow_rcf.records.batch import Records
from airflow_rcf.settings.errors import plural
from airflow_rcf.settings.keys import setting
from airflow_rcf.settings.model import Validation


class Sink(Processor):
    """A processor that writes records: `prepare` for each batch, then `review`, and then, under a lock, `write`."""

    role = "sink"

    continue_after_sink: bool = setting("Pass the records on after writing them.", False)

    @abstractmethod
    def prepare(self, records: Records, ctx: StepContext) -> Mapping[str, Value]:
        """The columns to stage for a batch. A record fails with the first error among its values."""

    def review(self, staged: Staged, ctx: StepContext) -> None:
        """Remove the rows that are wrong in the light of the others."""

    @abstractmethod
    def write(self, staged: Staged, ctx: SinkContext) -> None:
        """Write `staged.rows`, and enter what became of them in `ctx.ledger`. It may be given none."""

    def dry_write(self, staged: Staged, ctx: SinkContext) -> None:
        """What a dry run calls in place of `write`."""
        for rows in staged.rows:
            ctx.ledger.add("loaded", rows)
        ctx.wrote(f"Wrote {plural(len(staged.rows), 'record')}.")

    def stamp(self, records: Records, ctx: StepContext) -> None:
        """Add what writing has taught, such as new ids, to records that are passed on."""

    def lint(self, step: Step, earlier: Sequence[Step], validation: Validation) -> None:
        """Report what is wrong with its place in the dataflow. `earlier` are the steps before it of its `subject`."""
