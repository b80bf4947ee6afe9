"""Runs a sink: stage, review, check `maxErrors`, lock, write."""

import polars as pl

from airflow_rcf.expressions.errors import first_of
from airflow_rcf.expressions.fields import stack
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.context import SinkContext, StepContext
from airflow_rcf.flows.parallel import in_parallel
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.staging import Staged
from airflow_rcf.records.batch import Records
from airflow_rcf.records.columns import CAUSE, HIDDEN_COLUMNS, ID, ROW, STATE, State


def run_sink(sink: Sink, attempt: Attempt) -> None:
    ctx = SinkContext(attempt)
    staged = Staged(ctx)
    for frame in in_parallel(lambda load: _stage(sink, load(), ctx), ctx.input.loaders()):
        if frame is not None:
            staged.add(frame)
    staged.forget_arrived()
    staged.keep_legs_together()
    sink.review(staged, ctx)
    with attempt.write_lock():
        if ctx.options.is_dry:
            sink.dry_write(staged, ctx)
        else:
            sink.write(staged, ctx)
    if ctx.needed_ports:
        _pass_on(sink, attempt, ctx)


def _stage(sink: Sink, frame: pl.DataFrame, ctx: StepContext) -> pl.DataFrame | None:
    records, _ = ctx.input.split(frame)
    if not len(records):
        return None
    values = sink.prepare(records, ctx)
    records.fail(first_of(records.deferred, *(value.errors for value in values.values())))
    columns = [value.data.alias(name) for name, value in values.items()]
    return pl.DataFrame([*records.frame.select(*HIDDEN_COLUMNS), *columns])


def _pass_on(sink: Sink, attempt: Attempt, ctx: StepContext) -> None:
    """Give the records to the steps after the sink. Those that it did not write go on as rejected."""
    unwritten = attempt.entries().filter(pl.col("kind").is_in(["failed", "pending"])).collect()[ID].implode()
    for load in ctx.input.loaders():
        records, others = ctx.input.split(load())
        frames = [] if others is None else [others.frame]
        if len(records) and (sink.continue_after_sink or attempt.step.persists):
            rejected = records.live & records.frame[ID].is_in(unwritten)
            if rejected.any():
                records.mark(STATE, rejected, int(State.REJECTED))
                records.mark(CAUSE, rejected, attempt.step.number)
            sink.stamp(records, ctx)
            frames.append(records.frame)
        if frames:
            frame = stack(frames).sort(ROW, maintain_order=True) if len(frames) > 1 else frames[0]
            attempt.emit(Records(frame, attempt.ledger))
