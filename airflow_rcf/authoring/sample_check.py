"""Holds a definition against sample files, with no book: every portfolio and instrument is taken to exist."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from airflow_rcf.authoring.sandbox import Inputs, isolated_run
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.processor import Processor
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.flows.step import Step
from airflow_rcf.processors.booking.resolver import Resolver
from airflow_rcf.processors.booking.sinks import BookSink
from airflow_rcf.processors.enrichment import Enrichment
from airflow_rcf.records.batch import Records
from airflow_rcf.runtime.in_process import run_all
from airflow_rcf.settings.calendars import Dates

_ASSUMED = "assumed"
_NOT_LOOKED_UP = "A sample is checked without look-ups."


@dataclass(frozen=True)
class Findings:
    read: int
    errors: list[str]
    """What stopped a step, or would make the run end Errored, apart from failed records."""
    problems: pl.DataFrame
    unchecked: int
    """How many records could not be followed to the end, because they need a field that is looked up."""

    @property
    def failed(self) -> int:
        return self.problems.filter(pl.col("outcome") == "failed")["id"].n_unique()


class _WithoutLookUps:
    """Goes in front of a processor's own class, to take the place of each method that asks a book or an API."""

    def apply(self, records: Records, ctx: StepContext) -> Records:
        assert isinstance(self, Processor)
        self.stamp(records, ctx)
        unknown = records.constant(None).failing(records.constant(_NOT_LOOKED_UP).data)
        for name in self.field_use().may_write:
            records[name] = unknown
        return records

    def stamp(self, records: Records, ctx: StepContext) -> None:
        assert isinstance(self, Processor)
        for name in self.field_use().writes:
            records[name] = records.constant(_ASSUMED)

    def finish(self, ctx: StepContext) -> None:
        """There is no list of portfolios to expect."""

    def portfolio_values(self, records: Records, ctx: StepContext) -> Mapping[str, Value]:
        return dict.fromkeys(("scope", "code"), records.constant(_ASSUMED))

    def luids(self, records: Records, ctx: StepContext) -> Value:
        return records.constant(_ASSUMED)

    def review(self, staged: Staged, ctx: StepContext) -> None:
        """Rows cannot be compared, since their portfolios and instruments are not known."""

    def write(self, staged: Staged, ctx: SinkContext) -> None:
        for rows in staged.rows:
            ctx.ledger.add("loaded", rows)


def check_samples(dataflow: Dataflow, samples: Inputs, dates: Dates) -> Findings:
    with TemporaryDirectory(prefix="rcf-") as scratch:
        run = isolated_run(dataflow, Path(scratch), "sample", dates, samples, _without_look_ups)
        report = run_all(run)
        problems, receipts = report.problems(run.store).collect(), run.receipts(run.steps).values()
    errors = [error for receipt in receipts for error in (*receipt.errors, receipt.stop) if error]
    for step, files in samples.items():
        copies, folder = f"/sample/{step.key}/", f"{files[0].parent}/".removeprefix("./")
        errors = [error.replace(copies, folder) for error in errors]
        problems = problems.with_columns(pl.col("file", "message").str.replace_all(copies, folder, literal=True))
    is_unchecked = pl.col("message").str.contains(_NOT_LOOKED_UP, literal=True)
    return Findings(
        report.counts["read"], errors, problems.filter(~is_unchecked), problems.filter(is_unchecked)["id"].n_unique()
    )


def _without_look_ups(step: Step, processor: Processor) -> Processor:
    calls_api = isinstance(processor, Enrichment) and processor.calls_api
    if not calls_api and not isinstance(processor, Resolver | Sink):
        return processor
    kind = type(type(processor).__name__, (_WithoutLookUps, type(processor)), {"__module__": __name__})
    assert issubclass(kind, Processor)
    return kind.model_construct(**dict(processor) | ({"cut_label": None} if isinstance(processor, BookSink) else {}))
