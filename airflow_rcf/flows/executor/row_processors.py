"""Runs row processors. Several in a row can share a batch without storing it between them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from airflow_rcf.expressions.fields import stack
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.flows.rows import BatchesByPort, Batching, RowProcessor
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import ROW
from airflow_rcf.records.flow import Batch, Loader
from airflow_rcf.records.parts import PartLoader


class _Stage(NamedTuple):
    attempt: Attempt
    processor: RowProcessor
    ctx: StepContext
    passed_on: str | None
    """The port that the next stage reads."""


def run_rows(attempts: Sequence[Attempt]) -> None:
    """Run row processors of which each, after the first, is the only reader of a port of the one before."""
    stages = []
    for attempt, following in zip(attempts, [*attempts[1:], None], strict=True):
        assert isinstance(attempt.processor, RowProcessor)
        passed_on = following.step.inputs[0].port if following else None
        stages.append(_Stage(attempt, attempt.processor, StepContext(attempt), passed_on))
    for batches in in_parallel(lambda load: _through_stages(load, stages), _loaders(stages[0])):
        for attempt, port, batch in batches:
            attempt.add_batch(port, batch)
    for stage in stages:
        stage.processor.finish(stage.ctx)


def apply_to(frame: pl.DataFrame, processor: RowProcessor, ctx: StepContext) -> BatchesByPort:
    """What the processor makes of a batch, by port. Records of other types keep their places in the first."""
    keeps_all = ctx.downstream.needs_left_out and not processor.drops_records
    if (processor.pass_through_unmatched or keeps_all) and ROW not in frame:
        frame = frame.with_row_index(ROW)
    first_port = processor.ports[0]
    records, others = ctx.input.split(frame)
    given = records.frame
    made = processor.apply(records, ctx) if len(records) else {}
    outputs = {first_port: made} if isinstance(made, Records) else dict(made)
    if keeps_all and given.height:
        outputs[first_port] = _with_lost(Records(given, records.ledger), outputs.get(first_port))
    if others is not None:
        if first_port in outputs:
            others.frame = stack([outputs[first_port].frame, others.frame])
        others.frame = others.frame.sort(ROW, maintain_order=True)
        outputs[first_port] = others
    return outputs


def _with_lost(given: Records, made: Records | None) -> Records:
    """What a processor made, and the records that it did not return. The live ones among those are set aside."""
    if made is None:
        given.set_aside(given.live)
        return given
    if made.frame[ROW].equals(given.frame[ROW]):
        return made
    lost = given.where(~pl.col(ROW).is_in(made.frame[ROW].implode()))
    if len(lost):
        lost.set_aside(lost.live)
        lost.drop([name for name in lost.names if not made.find(name)])
        made.frame = stack([made.frame, lost.frame])
    return made


def _loaders(stage: _Stage) -> Iterator[Loader]:
    if stage.processor.batching is not Batching.WHOLE:
        yield from stage.ctx.input.loaders()
    elif frames := [load() for load in stage.ctx.input.loaders()]:
        yield lambda: stack(frames)


def _through_stages(load: Loader, stages: Sequence[_Stage]) -> list[tuple[Attempt, str, Batch]]:
    """Take one batch through every stage, and give what each has to store."""
    frame = loaded = load()
    batches = []
    for attempt, processor, ctx, passed_on in stages:
        outputs = apply_to(frame, processor, ctx)
        frame = pl.DataFrame()
        for port, records in outputs.items():
            batch = attempt.to_batch(records, port)
            if port == passed_on:
                frame, batch = batch.frame, replace(batch, frame=pl.DataFrame())
            elif isinstance(load, PartLoader) and not attempt.step.persists:  # that outlasts the flows before it
                batch = replace(batch, shared=load.shared(loaded, batch.frame))
            batches.append((attempt, port, batch))
        if frame.is_empty():
            break
    return batches
