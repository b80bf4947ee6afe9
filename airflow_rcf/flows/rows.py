"""Processors that work a batch at a time. Several in a row can share a batch without storing it between them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import polars as pl

from airflow_rcf.expressions.fields import stack
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.flows.processor import Processor
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ROW
from airflow_rcf.records.flow import Batch, Loader
from airflow_rcf.records.parts import PartLoader

Outputs = Mapping[str, Records]


class RowProcessor(Processor):
    @abstractmethod
    def apply(self, records: Records, work: Work) -> Records | Outputs:
        """The batch for the first output, or a batch for each output. It is never given an empty one.

        Casualties must come out too, mapped and looked up like the rest, so that a sink can tell whose they are.
        """

    def conclude(self, work: Work) -> None:
        """Called once, after the last batch."""

    @property
    def looks_ahead(self) -> bool:
        """Whether it reads `work.batches()` itself. `ROW` then tells which of those records `apply` is given."""
        return False

    def feed(self, work: Work) -> Iterator[Loader]:
        return work.loaders()

    def run(self, work: Work) -> None:
        run_chain([work])

    def route(self, frame: pl.DataFrame, work: Work) -> Outputs:
        if self.pass_through_unmatched and ROW not in frame:
            frame = frame.with_row_index(ROW)
        records, others = self.split(work.records(frame))
        made = self.apply(records, work) if len(records) else {}
        outputs = {self.ports[0]: made} if isinstance(made, Records) else dict(made)
        if others is not None:
            first = outputs.get(self.ports[0])
            joined = others.frame if first is None else stack([first.frame, others.frame])
            outputs[self.ports[0]] = work.records(joined.sort(ROW, maintain_order=True))
        return outputs


def run_chain(works: Sequence[Work]) -> None:
    """Run row processors of which each, after the first, is the only reader of an output of the one before."""
    processors = [work.processor for work in works if isinstance(work.processor, RowProcessor)]
    onward = [work.step.inputs[0].port for work in works[1:]] + [""]

    def process(load: Loader) -> list[tuple[Work, str, Batch]]:
        frame = loaded = load()
        made = []
        for work, processor, passed_on in zip(works, processors, onward, strict=True):
            outputs, frame = processor.route(frame, work), pl.DataFrame()
            for port, records in outputs.items():
                batch = work.depart(records, port)
                if port == passed_on:
                    frame, batch = batch.frame, replace(batch, frame=pl.DataFrame())
                elif isinstance(load, PartLoader) and not work.step.persists:  # that outlasts the flows before it
                    batch = replace(batch, shared=load.shared(loaded, batch.frame))
                made.append((work, port, batch))
            if frame.is_empty():
                break
        return made

    for made in in_parallel(process, processors[0].feed(works[0])):
        for work, port, batch in made:
            work.deliver(port, batch)
    for work, processor in zip(works, processors, strict=True):
        processor.conclude(work)
