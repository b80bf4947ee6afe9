"""An approval, an undo or a search is a run of one step, in place of the definition's."""

from contextlib import AbstractContextManager

from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.action import Action
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.step import Step
from airflow_rcf.records.batch import Records
from airflow_rcf.remedies.approval import approve
from airflow_rcf.remedies.history import search
from airflow_rcf.remedies.undo import undo
from airflow_rcf.runs.start import Options
from airflow_rcf.settings.document import Placed
from airflow_rcf.settings.errors import Place

_MOST_EVENTS = 200


class _Writing(Sink):
    """It works from the journal, so it has no records."""

    def prepare(self, records: Records, ctx: StepContext) -> dict[str, Value]:
        return {}

    def dry_write(self, staged: Staged, ctx: SinkContext) -> None:
        self.write(staged, ctx)


class Approve(_Writing):
    def write(self, staged: Staged, ctx: SinkContext) -> None:
        approve(ctx)


class Undo(_Writing):
    def write(self, staged: Staged, ctx: SinkContext) -> None:
        undo(ctx)


class History(Action):
    def act(self, ctx: SinkContext, lock: AbstractContextManager[None]) -> None:
        events = search(ctx.journal, ctx.journal.read_entries(), ctx.book, ctx.options.history)
        ctx.changed("", {}, [event.sentence for event in events[-_MOST_EVENTS:]])
        if events[_MOST_EVENTS:]:
            ctx.attention(f"Only the last {_MOST_EVENTS} of {len(events):,} changes are listed. rcf history has all.")


def remedy_step(options: Options) -> Step:
    kinds: dict[str, type[Processor]] = {"approval": Approve, "undo": Undo, "history": History}
    kind, place = kinds[options.kind], Place("conf", 1)
    name = kind.title()
    return Step(f"remedy.{name}", "remedy", name, kind.of({}), Placed({}, place), place, number=1)
