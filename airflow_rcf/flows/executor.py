"""Runs steps, and sees that each leaves a receipt, whatever happens."""

import logging
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress

import polars as pl

from airflow_rcf.expressions.fields import find_field
from airflow_rcf.flows.context import Work
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.rows import run_chain
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.header import missing_columns
from airflow_rcf.records.flow import merged_names
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.receipt import Receipt
from airflow_rcf.settings.errors import RcfError, Stop, Transient, quoted
from airflow_rcf.settings.secrets import redact

log = logging.getLogger(__name__)
_FAULTS = (Exception, pl.exceptions.PanicException)


def execute_step(run: Run, step: Step) -> Receipt:
    """Run one step. Raises `Stop` or `Transient`, with no secret in it."""
    with closing(Work(run, step, run.receipts_before(step))) as work:
        try:
            work.begin()
            _check_fields(work)
            _run(work)
            work.finish()
            work.sign()
        except _FAULTS as error:
            message = redact(str(error))
            if not isinstance(error, RcfError):
                message = f"{step.name} failed with {type(error).__name__}: {message}"
            if not isinstance(error, RcfError | OSError):
                log.error("%s", redact(traceback.format_exc()))
            with suppress(OSError):  # a full disk is better reported by the first error
                work.sign(message)
            raise (Stop if isinstance(error, Stop) else Transient)(message) from None
    return work.receipt


def execute_fused(run: Run, steps: Sequence[Step]) -> list[Receipt]:
    """Run a chain of row processors without storing the flows between them."""
    with ExitStack() as stack, suppress(*_FAULTS):
        works: list[Work] = []
        earlier = run.receipts_before(steps[0])
        for step in steps:
            works.append(work := stack.enter_context(closing(Work(run, step, earlier))))
            earlier = earlier | {step: work.receipt}
            work.begin()
            _check_fields(work)
        run_chain(works)
        for work in works:
            work.finish()
        for work in works:
            work.sign()
        return [work.receipt for work in works]
    # One at a time, the fault is put down to the right step, and the steps before it keep their records.
    return [execute_step(run, step) for step in steps]


def _run(work: Work) -> None:
    processor, replay = work.processor, work.run.replay
    before = replay and replay.finished(work.step.key)
    if replay and before and processor.is_source:
        _read_again(work, before, replay)
    elif before and processor.takes == "optional" and not work.step.inputs and _comes_before_a_source(work):
        work.note(f"{work.step.name} is not repeated in a replay.")
    else:
        (processor.rehearse if work.run.start.options.is_dry else processor.run)(work)


def _comes_before_a_source(work: Work) -> bool:
    return any(step.processor.is_source for step in work.run.steps[work.step.number :])


def _read_again(work: Work, before: Receipt, replay: Replay) -> None:
    receipt = work.receipt
    receipt.read, receipt.files, receipt.has_columns = before.read, before.files, before.has_columns
    receipt.errors += before.errors
    for part in (part for flow in before.flows.values() for part in flow.parts):
        replay.mend(records := work.records(read_part(work.run.store, part, None)), work.step)
        work.emit(records)


def _check_fields(work: Work) -> None:
    """A field that is read must have come from somewhere."""
    receipts = [receipt for step, receipt in work.earlier.items() if step.key in work.step.suppliers]
    names = merged_names(*(flow.names for receipt in receipts for flow in receipt.flows.values()))
    missing = [name for name in work.step.unsure if find_field(name, names) is None]
    if not missing or not names:
        return
    if all(receipt.has_columns and any(flow.names for flow in receipt.flows.values()) for receipt in receipts):
        raise Stop(f"In the records that reach {work.step.name}, {missing_columns(missing, names)}")
    work.note(f"No record that reaches {work.step.name} has the field {quoted(missing)}, so it is empty.")
