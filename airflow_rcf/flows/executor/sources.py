"""Runs a source. In a replay, it takes the records of the run that is being mended."""

from airflow_rcf.flows.attempt import Attempt
from airflow_rcf.flows.replay import Replay
from airflow_rcf.flows.source import Source, SourceContext
from airflow_rcf.records.batch import Records
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.receipt import Receipt


def run_source(source: Source, attempt: Attempt) -> None:
    replay = attempt.run.replay
    before = replay.finished(attempt.step.key) if replay else None
    if replay and before:
        _read_again(attempt, before, replay)
    else:
        source.read(SourceContext(attempt))


def _read_again(attempt: Attempt, before: Receipt, replay: Replay) -> None:
    receipt = attempt.receipt
    receipt.read, receipt.files, receipt.has_columns = before.read, before.files, before.has_columns
    receipt.errors += before.errors
    for part in before.parts:
        records = Records(read_part(attempt.run.store, part, None), attempt.ledger)
        replay.mend(records, attempt.step, before.attempt)
        attempt.emit(records)
