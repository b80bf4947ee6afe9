"""A run's failed and flagged records, whole, as they were read."""

import io
from collections.abc import Iterator

import polars as pl

from airflow_rcf.expressions.errors import null_unless
from airflow_rcf.expressions.fields import Fields, stack
from airflow_rcf.expressions.values import Value
from airflow_rcf.flows.outcomes import Outcomes
from airflow_rcf.flows.replay import ACTION, EXTRA_CELLS, OWN_COLUMNS, REASON, RECORD, RUN, SOURCE_FILE, SOURCE_LINE
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.formats.contract import EXTRA, LINE
from airflow_rcf.formats.csv import CsvWriter
from airflow_rcf.records.columns import FILE, ID, STATE, State
from airflow_rcf.records.ids import RECORD_IDS
from airflow_rcf.records.parts import read_part
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.settings.errors import Stop


def save_failed(run: Run, receipts: Receipts, outcomes: Outcomes) -> None:
    frames = list(_failed_rows(run, receipts, _reasons(outcomes))) if outcomes.faults.height else []
    failed = Fields(stack(frames or [pl.DataFrame(schema=dict.fromkeys(OWN_COLUMNS, pl.String))]))
    fields = [name for name in failed.names if name not in (*OWN_COLUMNS, EXTRA_CELLS)]
    if EXTRA in failed.frame:  # once a row is mended, its extra cells are settled
        extra = null_unless(failed.frame[EXTRA], failed.frame[STATE] == State.UNREADABLE)
        if extra.count():
            failed[EXTRA_CELLS] = Value(extra)
            fields.append(EXTRA_CELLS)
    names = [*OWN_COLUMNS[:4], *fields, *OWN_COLUMNS[4:]]
    run.folder.failed.write_frame(failed.frame[names])


def _reasons(outcomes: Outcomes) -> pl.DataFrame:
    """One `REASON` for each record."""
    reasons = outcomes.faults.select(ID, pl.col("message").alias(REASON))
    has_several = reasons[ID].is_duplicated()
    joined = reasons.filter(has_several).group_by(ID).agg(pl.col(REASON).unique(maintain_order=True).str.join(" "))
    return pl.concat([reasons.filter(~has_several), joined])


def _failed_rows(run: Run, receipts: Receipts, reasons: pl.DataFrame) -> Iterator[pl.DataFrame]:
    files = {number: file.name for number, file in files_of(receipts).items()}
    for step, receipt in receipts.items():
        if not receipt.read or receipt.stop:
            continue
        record = pl.concat_str(
            pl.lit(f"{step.key}#"), RECORD_IDS.position_of(pl.col(ID)), pl.lit(f"#{receipt.attempt}")
        )
        for part in receipt.parts:
            rows = read_part(run.store, part, None)
            own = reasons.filter(pl.col(ID).is_between(rows[ID].min(), rows[ID].max()))
            yield rows.join(own, on=ID, maintain_order="left").with_columns(
                pl.col(FILE).replace_strict(files, return_dtype=pl.String).alias(SOURCE_FILE),
                pl.col(LINE).cast(pl.String).alias(SOURCE_LINE),
                pl.lit(None, pl.String).alias(ACTION),
                record.alias(RECORD),
                pl.lit(run.folder.key).alias(RUN),
            )


def failed_csv(folder: RunFolder) -> bytes:
    """The file to mend and replay. Its byte-order mark tells a spreadsheet that it is UTF-8."""
    try:
        failed = folder.failed.scan_checked().collect()
    except FileNotFoundError:
        raise Stop(f"{folder} has no report yet.") from None
    out = io.BytesIO()
    out.write("\ufeff".encode())
    CsvWriter.of({}).write([Fields(failed)], failed.columns, out)
    return out.getvalue()
