"""Gives a run's persisted records to a task of the user's own."""

from pathlib import Path
from typing import Any

import polars as pl

from airflow_rcf.expressions.errors import first_of
from airflow_rcf.expressions.fields import Fields, stack
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.step import Step
from airflow_rcf.records.columns import HIDDEN_COLUMNS, IS_LIVE
from airflow_rcf.records.dataframes import ERROR_FIELD, to_user
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.runtime.find import all_runs
from airflow_rcf.runtime.start import resume_run
from airflow_rcf.settings.errors import Stop, suggest
from airflow_rcf.settings.names import fold
from airflow_rcf.store.base import Store
from airflow_rcf.store.configured import configured_store


def read_flow(flow: str, dag_id: str | None = None, run_id: str | None = None, as_polars: bool = False) -> Any:
    """The records that a processor persisted, as a pandas DataFrame or a Polars one.

    `flow` is the flow's name or the processor's. By default the run is the calling task's own; with only a `dag_id`,
    it is that DAG's latest load or replay, passing over dry runs and runs that a row limit cut short. A value that
    could not be worked out is null, with the reason in `_Error`.
    """
    store = configured_store()
    if dag_id is None:
        from airflow.sdk import get_current_context

        context = get_current_context()
        dag_id, run_id = context["dag"].dag_id, run_id or context["run_id"]
    run = resume_run(RunFolder.of(store, dag_id, run_id), Path()) if run_id else _latest_real_run(store, dag_id)
    step = _step_named(run, flow)
    if not step.persists:
        raise Stop(
            f"{step.name} keeps only the fields that later steps read. Set its outputMode to PersistAndContinue."
        )
    return to_user(_live_records(run, step), as_polars)


def _latest_real_run(store: Store, dag_id: str) -> Run:
    has_trials = False
    for folder in all_runs(store, dag_id):
        if folder.report.read() is None or not folder.read_start().options.reads_sources:
            continue
        run = resume_run(folder, Path())
        if not _is_trial(run):
            return run
        has_trials = True
    if has_trials:
        raise Stop(
            f"Every run of {dag_id} was a dry run or was cut short by its row limit. Give a run_id to read one of them."
        )
    raise Stop(f'There is no finished run of "{dag_id}".{suggest(dag_id, RunFolder.dataflow_ids(store))}')


def _is_trial(run: Run) -> bool:
    """Whether it was a dry run, or its row limit cut a source short."""
    options = run.start.options
    if options.is_dry or options.row_limit is None:
        return options.is_dry
    sources = [receipt for step, receipt in run.receipts(run.steps).items() if step.is_source]
    return any(one.read == options.row_limit and one.left_some_unread for one in sources)


def _step_named(run: Run, flow: str) -> Step:
    """By its key, its name, or the name of the flow from its first port."""
    steps = {}
    for step in run.steps:
        for name in (step.key, step.name, step.flow_names.get(step.processor.ports[0])):
            if name:
                steps[name] = step
    for name, step in steps.items():
        if fold(name) == fold(flow):
            return step
    raise Stop(f'{run.dataflow_id} has no flow or processor "{flow}".{suggest(flow, steps)}')


def _live_records(run: Run, step: Step) -> pl.DataFrame:
    receipt = run.receipts([*run.ancestors(step), step]).get(step)
    if receipt is None or receipt.stop:
        raise Stop(f"{step.name} has not finished in {run.folder}.")
    stored = receipt.flows[step.processor.ports[0]]
    none = pl.DataFrame(schema={**dict.fromkeys(stored.names, pl.String), **HIDDEN_COLUMNS})
    records = Fields(stack([read_part(run.store, part, None) for part in stored.parts] or [none]).filter(IS_LIVE))
    errors = first_of(*(records[name].errors for name in records.names))
    frame = records.frame[records.names]
    if errors is None or not errors.count():
        return frame
    return frame.with_columns(errors.alias(ERROR_FIELD))
