"""Runs a whole dataflow in one process."""

from collections.abc import Callable, Sequence

from airflow_rcf.flows.executor.fusion import execute_chain, fusible_chains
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
    chains = fusible_chains(run.steps) if fused else [[step] for step in run.steps]
    try:
        for chain in chains:
            on_start(chain)
            if wait_seconds:
                wait_for_files(run, chain[0], wait_seconds)
            execute_chain(run, chain)
    except RcfError as error:  # the step's receipt says so too, unless the disk is full
        return write_report(run, str(error))
    return write_report(run)
