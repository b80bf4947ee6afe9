"""Runs a whole dataflow in one process."""

from collections.abc import Callable, Sequence

from airflow_rcf.flows.executor import execute_fused, execute_step
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.reporting.report import Report, write_report
from airflow_rcf.settings.errors import RcfError
from airflow_rcf.triggers.waiting import wait_for_files


def run_all(
    run: Run,
    on_start: Callable[[Sequence[Step]], None] = lambda steps: None,
    fused: bool = True,
    wait_seconds: float = 0,
) -> Report:
    """With `fused`, row-wise steps pass their batches along in memory. The result is the same."""
    try:
        for chain in _chains(run.steps) if fused else ([step] for step in run.steps):
            on_start(chain)
            if wait_seconds:
                wait_for_files(run, chain[0], wait_seconds)
            if chain[1:]:
                execute_fused(run, chain)
            else:
                execute_step(run, chain[0])
    except RcfError as error:  # the step's receipt says so too, unless the disk is full
        return write_report(run, str(error))
    return write_report(run)


def _chains(steps: Sequence[Step]) -> list[list[Step]]:
    chains: list[list[Step]] = []
    for step in steps:
        if chains and _can_follow(step, chains[-1][-1], steps):
            chains[-1].append(step)
        else:
            chains.append([step])
    return chains


def _can_follow(step: Step, before: Step, steps: Sequence[Step]) -> bool:
    first, second = before.processor, step.processor
    if not (isinstance(first, RowProcessor) and isinstance(second, RowProcessor)):
        return False
    if step.after != [before.key] or len(step.inputs) != 1 or before.persists:
        return False
    if first.adds_unknown_fields or first.looks_ahead:  # tracing a record needs their output
        return False
    is_only_reader = not any(step.inputs[0] in other.inputs for other in steps if other is not step)
    return is_only_reader and not (second.looks_ahead or second.sorts_by or step.sort_key)
