"""A run's failures, warnings and explained skips, as one table."""

import polars as pl

from airflow_rcf.flows.outcomes import STEP, Outcomes
from airflow_rcf.flows.run import Receipts, files_of
from airflow_rcf.formats.contract import LINE
from airflow_rcf.records.columns import FILE, ID, LABEL, LEG
from airflow_rcf.records.ledger import UNMATCHED_PORTFOLIO

PROBLEMS = pl.Schema(
    {
        "outcome": pl.String,
        "processor": pl.String,
        "file": pl.String,
        "line": pl.UInt32,
        "message": pl.String,
        "id": pl.UInt64,
    }
)
"""`id` is the record's, by which it is found whole in its source's flow. A note about no one record has none."""
PLACE = pl.concat_str("file", "line", separator=":", ignore_nulls=True)
_OUTCOMES = {
    "failed": "failed",
    "pending": "pending",
    "warning": "warning",
    "flagged": "skipped",
    "skipped": "skipped",
    UNMATCHED_PORTFOLIO: "skipped",
}


def problems_of(outcomes: Outcomes, receipts: Receipts) -> pl.DataFrame:
    """Failures first, each kind in source order."""
    message = pl.col("message")
    others = outcomes.counted("pending", "warning", "skipped").drop_nulls("message")
    # One message stands for all the records of an account that is not ours.
    unmatched = (
        outcomes.entries(UNMATCHED_PORTFOLIO)
        .sort(ID, STEP)
        .group_by("message")
        .agg(pl.all().first(), count=pl.col(ID).n_unique())
    )
    skipped = (
        pl.when(pl.col("count") > 1)
        .then(pl.format("Its {} records are skipped.", "count"))
        .otherwise(pl.lit("It is skipped."))
    )
    unmatched = unmatched.with_columns(message + " " + skipped, pl.lit(None, pl.String).alias(LABEL)).select(
        others.columns
    )
    entries = (
        pl.concat([outcomes.faults, others, unmatched.collect()])
        .sort(ID, STEP, LEG, maintain_order=True)
        .unique([ID, "message"], keep="first", maintain_order=True)
    )
    names = {number: file.name for number, file in files_of(receipts).items()}
    about_records = entries.sort("kind", ID, STEP, maintain_order=True).select(
        outcome=pl.col("kind").cast(pl.String).replace_strict(_OUTCOMES, return_dtype=pl.String),
        processor=pl.col(STEP).replace_strict(
            {step.number: step.name for step in receipts}, default=None, return_dtype=pl.String
        ),
        file=pl.col(FILE).replace_strict(names, default=None, return_dtype=pl.String),
        line=LINE,
        message=pl.coalesce(pl.format("[{}] {}", LABEL, message), message),
        id=ID,
    )
    notes = [
        ("warning", step.name, None, None, note, None) for step, receipt in receipts.items() for note in receipt.notes
    ]
    is_failure = pl.col("outcome") == "failed"
    general = pl.DataFrame(notes, schema=PROBLEMS, orient="row")
    return pl.concat([about_records.filter(is_failure), general, about_records.filter(~is_failure)])


def as_sentences(problems: pl.DataFrame) -> list[str]:
    place = PLACE.replace("", None)
    return problems.select(pl.concat_str(place, "message", separator=": ", ignore_nulls=True)).to_series().to_list()
