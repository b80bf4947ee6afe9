"""Runs a chain of row processors in one pass, without storing the flows between them. Airflow never does."""

import logging
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, closing

from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.executor.row_processors import run_rows
from airflow_rcf.flows.executor.steps import FAULTS, check_input_fields, execute_step
from airflow_rcf.flows.rows import Batching, RowProcessor
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.settings.errors import RcfError, is_interrupt
from airflow_rcf.settings.secrets import redact

log = logging.getLogger(__name__)


def fusible_chains(steps: Sequence[Step]) -> list[list[Step]]:
    """The steps in order, grouped so that each group can be given to `execute_chain`."""
    chains: list[list[Step]] = []
    for step in steps:
        if chains and _can_follow(step, chains[-1][-1], steps):
            chains[-1].append(step)
        else:
            chains.append([step])
    return chains


def execute_chain(run: Run, steps: Sequence[Step]) -> None:
    """Has the same result as `execute_step` on each in turn."""
    if len(steps) > 1:
        try:
            _execute_fused(run, steps)
            return
        except FAULTS as error:
            if is_interrupt(error):
                raise KeyboardInterrupt from None
            _log_fault(steps, error)
    # One at a time, a fault is put down to the right step, and the steps before it keep their records.
    for step in steps:
        execute_step(run, step)


def _execute_fused(run: Run, steps: Sequence[Step]) -> None:
    with ExitStack() as stack:
        attempts: list[Attempt] = []
        earlier = run.receipts_before(steps[0])
        for step in steps:
            attempt = stack.enter_context(closing(Attempt(run, step, earlier)))
            attempts.append(attempt)
            earlier = earlier | {step: attempt.receipt}
            attempt.begin()
            check_input_fields(attempt)
        run_rows(attempts)
        for attempt in attempts:
            attempt.finish()
        for attempt in attempts:
            attempt.write_receipt()


def _log_fault(steps: Sequence[Step], error: BaseException) -> None:
    """An unforeseen fault gets its traceback: if only the fused path has it, nothing else would show it."""
    is_foreseen = isinstance(error, RcfError | OSError)
    details = str(error) if is_foreseen else "".join(traceback.format_exception(error))
    names = ", ".join(step.name for step in steps)
    log.warning("%s failed when run together, and will now be run one at a time. %s", names, redact(details))


def _can_follow(step: Step, before: Step, steps: Sequence[Step]) -> bool:
    if not (_takes_each_batch_alone(before) and _takes_each_batch_alone(step)):
        return False
    if step.after != [before.key] or len(step.inputs) != 1 or before.persists:
        return False
    if before.field_use.writes_unknown:  # tracing a record needs that output
        return False
    is_only_reader = not any(step.inputs[0] in other.inputs for other in steps if other is not step)
    return is_only_reader and not (step.field_use.sorts_by or step.sort_key)


def _takes_each_batch_alone(step: Step) -> bool:
    return isinstance(step.processor, RowProcessor) and step.processor.batching is Batching.EACH
