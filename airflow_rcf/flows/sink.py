"""Processors that write. Each checks all its records before it writes any."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import polars as pl

from airflow_rcf.expressions.errors import first_of
from airflow_rcf.expressions.fields import stack
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.staging import Staged
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ACCOUNTING, CAUSE, ID, ROW, STATE, State
from airflow_rcf.records.flow import Loader
from airflow_rcf.settings.errors import plural
from airflow_rcf.settings.keys import setting


class Sink(Processor):
    is_sink = True
    replayed_by: ClassVar[str | None] = ID
    """The staged column whose rows a replay writes together, if any of them is not yet loaded. None writes all."""

    continue_after_sink: bool = setting("Pass the records on after writing them.", False)

    @abstractmethod
    def prepare(self, records: Records, work: Work) -> Mapping[str, Value]:
        """The columns to stage for a batch. A record fails with the first error among its values."""

    def review(self, staged: Staged, work: Work) -> None:
        """Remove the rows that are wrong in the light of the others."""

    @abstractmethod
    def write(self, staged: Staged, work: Work) -> None:
        """Write `staged.rows`, and enter what became of them in `work.ledger`. It may be given none."""

    def dry_write(self, staged: Staged, work: Work) -> None:
        for rows in staged.rows:
            work.ledger.add("loaded", rows)
        work.wrote(f"Wrote {plural(len(staged.rows), 'record')}.")

    def stamp(self, records: Records, work: Work) -> None:
        """Add what writing has taught, such as new ids, to records that are passed on."""

    @property
    def passes_on(self) -> bool:
        return self.continue_after_sink or (self.pass_through_unmatched and bool(self.record_type_filter))

    def run(self, work: Work) -> None:
        staged = Staged(work)
        for frame in in_parallel(lambda load: self._stage(load, work), work.loaders()):
            if frame is not None:
                staged.add(frame)
        staged.keep_legs_together()
        self.review(staged, work)
        self._leave_out_loaded(staged, work)
        with work.write_lock():
            (self.dry_write if work.run.start.options.is_dry else self.write)(staged, work)
        if work.step.output_needs:
            self._pass_on(work)

    def rehearse(self, work: Work) -> None:
        self.run(work)

    def _leave_out_loaded(self, staged: Staged, work: Work) -> None:
        if work.run.replay and self.replayed_by and len(staged.rows):
            is_loaded = pl.col(ID).is_in(work.run.replay.loaded_ids(work.run.steps).implode())
            wanted = staged.rows.pick(~is_loaded, self.replayed_by).to_series()
            staged.remove_where("skipped", ~pl.col(self.replayed_by).is_in(wanted.implode()))

    def _stage(self, load: Loader, work: Work) -> pl.DataFrame | None:
        records, _ = self.split(work.records(load()))
        if not len(records):
            return None
        values = self.prepare(records, work)
        records.fail(first_of(*(value.errors for value in values.values())))
        columns = [value.data.alias(name) for name, value in values.items()]
        return pl.DataFrame([*records.frame.select(*ACCOUNTING), *columns])

    def _pass_on(self, work: Work) -> None:
        unwritten = work.entries().filter(pl.col("kind").is_in(["failed", "pending"])).collect()[ID].implode()
        for load in work.loaders():
            records, others = self.split(work.records(load()))
            frames = [] if others is None else [others.frame]
            if len(records) and (self.continue_after_sink or work.step.persists):
                if (lost := records.live & records.frame[ID].is_in(unwritten)).any():
                    records.mark(STATE, lost, int(State.REJECTED))
                    records.mark(CAUSE, lost, work.step.number)
                self.stamp(records, work)
                frames.append(records.frame)
            if frames:
                work.emit(work.records(stack(frames).sort(ROW, maintain_order=True) if frames[1:] else frames[0]))
