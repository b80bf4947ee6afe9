"""What a dry run would have changed, in words."""

import polars as pl

from airflow_rcf.books.dry_run import CHANGES
from airflow_rcf.flows.run import Receipts, Run

_LISTED = 200


def describe_changes(run: Run, receipts: Receipts) -> list[str]:
    """A count for each kind of thing, then the first of the changes themselves, those that remove something first."""
    table = run.table(CHANGES, receipts.values())
    if table is None:
        return []
    changes = table.collect()
    lines = []
    for (entity,), some in changes.group_by("entity", maintain_order=True):
        counts = ", ".join(
            f"{count:,} {change}" for change, count in some.group_by("change").len().sort("change").iter_rows()
        )
        lines.append(f"{str(entity).capitalize()}: {counts}.")
    listed = changes.filter(~pl.col("change").is_in(["unchanged", "written"]))
    listed = listed.sort(pl.col("change").is_in(["new"]), pl.col("change") == "changed", maintain_order=True)
    subject = pl.concat_str("change", "entity", "portfolio", "name", separator=" ", ignore_nulls=True)
    line = pl.concat_str(subject, "detail", separator=": ", ignore_nulls=True)
    lines.extend(listed.head(_LISTED).select(line).to_series())
    return [*lines, f"and {listed.height - _LISTED:,} more"] if listed.height > _LISTED else lines
