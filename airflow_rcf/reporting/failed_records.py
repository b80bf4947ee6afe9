"""A run's failed and flagged records, whole, as they were read."""

import io

import polars as pl

from airflow_rcf.expressions.fields import Fields, stack
from airflow_rcf.flows.outcomes import Outcomes
from airflow_rcf.flows.replay import ACTION, OWN_COLUMNS, REASON, RECORD, RUN, SOURCE_FILE, SOURCE_LINE
from airflow_rcf.flows.run import Receipts, Run, files_of
from airflow_rcf.formats.contract import LINE
from airflow_rcf.formats.csv import CsvWriter
from airflow_rcf.records.columns import FILE, ID, IDS_PER_STEP
from airflow_rcf.records.parts import read_part
from airflow_rcf.settings.errors import Stop
from airflow_rcf.store.base import Store


def save_failed(run: Run, receipts: Receipts, outcomes: Outcomes) -> None:
    frames = []
    if outcomes.faults.height:
        reasons = outcomes.faults.select(ID, pl.col("message").alias(REASON))
        has_several = reasons[ID].is_duplicated()
        joined = reasons.filter(has_several).group_by(ID).agg(pl.col(REASON).unique(maintain_order=True).str.join(" "))
        reasons = pl.concat([reasons.filter(~has_several), joined])
        files = {number: file.name for number, file in files_of(receipts).items()}
        for step, receipt in receipts.items():
            flows = receipt.flows.values() if receipt.read and not receipt.stop else ()
            for part in (part for flow in flows for part in flow.parts):
                rows = read_part(run.store, part, None)
                own = reasons.filter(pl.col(ID).is_between(rows[ID].min(), rows[ID].max()))
                rows = rows.join(own, on=ID, maintain_order="left")
                frames.append(
                    rows.with_columns(
                        pl.col(FILE).replace_strict(files, return_dtype=pl.String).alias(SOURCE_FILE),
                        pl.col(LINE).cast(pl.String).alias(SOURCE_LINE),
                        pl.lit(None, pl.String).alias(ACTION),
                        pl.concat_str(
                            pl.lit(f"{step.key}#"), pl.col(ID) % IDS_PER_STEP, pl.lit(f"#{receipt.attempt}")
                        ).alias(RECORD),
                        pl.lit(run.folder).alias(RUN),
                    )
                )
    failed = Fields(stack(frames or [pl.DataFrame(schema=dict.fromkeys(OWN_COLUMNS, pl.String))]))
    names = [*OWN_COLUMNS[:4], *(name for name in failed.names if name not in OWN_COLUMNS), *OWN_COLUMNS[4:]]
    run.store.write_frame(f"{run.folder}/failed.parquet", failed.frame[names])


def failed_csv(store: Store, folder: str) -> bytes:
    """The file to mend and replay. Its byte-order mark tells a spreadsheet that it is UTF-8."""
    try:
        failed = store.scan(f"{folder}/failed.parquet").collect()
    except FileNotFoundError:
        raise Stop(f"{folder} has no report yet.") from None
    out = io.BytesIO()
    out.write("\ufeff".encode())
    CsvWriter.of({}).write([Fields(failed)], failed.columns, out)
    return out.getvalue()
