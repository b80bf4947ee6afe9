"""Runs one step, and sees that it leaves a receipt, whatever happens."""

import logging
import traceback
from contextlib import closing, suppress

import polars as pl

from airflow_rcf.expressions.fields import find_field
from airflow_rcf.flows.action import Action
from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.executor.actions import run_action
from airflow_rcf.flows.executor.row_processors import run_rows
from airflow_rcf.flows.executor.sinks import run_sink
from airflow_rcf.flows.executor.sources import run_source
from airflow_rcf.flows.rows import RowProcessor
from airflow_rcf.flows.run import Run
from airflow_rcf.flows.sink import Sink
from airflow_rcf.flows.source import Source
from airflow_rcf.flows.step import Step
from airflow_rcf.formats.header import missing_columns
from airflow_rcf.records.flow import merged_names
from airflow_rcf.runs.receipt import Receipt
from airflow_rcf.settings.errors import RcfError, Stop, Transient, is_interrupt, quoted
from airflow_rcf.settings.secrets import redact

log = logging.getLogger(__name__)
FAULTS = (Exception, pl.exceptions.PanicException)


def execute_step(run: Run, step: Step) -> Receipt:
    """Make one attempt at the step. Raises `Stop` or `Transient`, with no secret in it, or an interrupt."""
    with closing(Attempt(run, step, run.receipts_before(step))) as attempt:
        try:
            attempt.begin()
            check_input_fields(attempt)
            _run_processor(attempt)
            attempt.finish()
            attempt.write_receipt()
        except (*FAULTS, KeyboardInterrupt) as error:
            if is_interrupt(error):
                with suppress(OSError):
                    attempt.write_receipt(f"{step.name} was interrupted.")
                raise KeyboardInterrupt from None
            message = redact(str(error))
            if not isinstance(error, RcfError):
                message = f"{step.name} failed with {type(error).__name__}: {message}"
            if not isinstance(error, RcfError | OSError):
                log.error("%s", redact(traceback.format_exc()))
            with suppress(OSError):  # a full disk is better reported by the first error
                attempt.write_receipt(message)
            raise (Stop if isinstance(error, Stop) else Transient)(message) from None
    return attempt.receipt


def stop_step(run: Run, step: Step, why: str) -> None:
    """Record that the step stopped without having run, so that the report and the mail say why."""
    with closing(Attempt(run, step, run.receipts_before(step))) as attempt:
        attempt.write_receipt(why)


def _run_processor(attempt: Attempt) -> None:
    match attempt.processor:
        case RowProcessor():
            run_rows([attempt])
        case Sink() as sink:
            run_sink(sink, attempt)
        case Source() as source:
            run_source(source, attempt)
        case Action() as action:
            run_action(action, attempt)
        case other:
            raise Stop(f"{other.title()} must be a RowProcessor, a Sink, a Source or an Action.")


def check_input_fields(attempt: Attempt) -> None:
    """Stop if a field that the step reads is missing from a table. From other kinds of source it is only noted."""
    step = attempt.step
    receipts = [receipt for earlier, receipt in attempt.earlier.items() if earlier.key in step.suppliers]
    names = merged_names(*(flow.names for receipt in receipts for flow in receipt.flows.values()))
    missing = [name for name in step.unverified_reads if find_field(name, names) is None]
    if not missing or not names:
        return
    if all(receipt.has_columns and any(flow.names for flow in receipt.flows.values()) for receipt in receipts):
        raise Stop(f"In the records that reach {step.name}, {missing_columns(missing, names)}")
    StepContext(attempt).note(f"No record that reaches {step.name} has the field {quoted(missing)}, so it is empty.")
