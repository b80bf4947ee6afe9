"""A run's problems, searched, and grouped by what went wrong."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from airflow_rcf.expressions.fields import column
from airflow_rcf.flows.replay import OWN_COLUMNS, RECORD
from airflow_rcf.records.ids import RECORD_IDS
from airflow_rcf.reporting.problems import PLACE
from airflow_rcf.reporting.report import Report
from airflow_rcf.runs.folder import RunFolder
from airflow_rcf.store.base import Store

HEADINGS = {
    "failed": "Failed records",
    "pending": "Pending records",
    "warning": "Warnings",
    "skipped": "Skipped records",
}
_MOST_REASONS = 40
_OTHERS = "Other reasons"


@dataclass(frozen=True)
class Reason:
    outcome: str
    processor: str | None
    text: str
    """The message, with `…` for what differs from one record to the next."""
    count: int
    examples: list[dict[str, Any]]
    """The first few: `place`, `message`, and the source row's `cells` if they are known."""


def searched_problems(report: Report, store: Store, search: str = "") -> pl.DataFrame:
    """The problems, with their source rows, that hold every word of `search` in any case."""
    problems = report.problems(store).join(_source_rows(report, store), on="id", how="left", maintain_order="left")
    text = pl.concat_str(PLACE, "processor", "message", "cells", separator=" ", ignore_nulls=True).str.to_lowercase()
    return problems.filter(True, *(text.str.contains(word, literal=True) for word in search.lower().split())).collect()


def by_reason(problems: pl.DataFrame, examples: int) -> list[Reason]:
    """In the order of `HEADINGS`, and then the commonest first."""
    plain = pl.col("message").str.replace(r"^\[[^\]]*\] ", "")
    pattern = plain.str.replace_all(r'"[^"]*"', '"…"').str.replace_all(r"\b\d(?:[\d,.]*\d)?\b", "…")
    shown = pl.struct("message", pl.col("cells") if "cells" in problems else pl.lit(None).alias("cells"), place=PLACE)
    groups = problems.group_by("outcome", "processor", pattern.alias("text"), maintain_order=True)
    found = groups.agg(pl.len(), same=plain.n_unique() == 1, first=plain.first(), examples=shown.head(examples))
    found = found.with_columns(text=pl.when("same").then("first").otherwise("text"))
    reasons = []
    for outcome in HEADINGS:
        own = found.filter(pl.col("outcome") == outcome).sort("len", descending=True, maintain_order=True)
        common, rest = own.head(_MOST_REASONS), own.slice(_MOST_REASONS)
        reasons += [Reason(*row) for row in common.select("outcome", "processor", "text", "len", "examples").rows()]
        if rest.height:
            firsts = rest["examples"].head(examples).list.first().to_list()
            reasons.append(Reason(outcome, None, _OTHERS, int(rest["len"].sum()), firsts))
    return reasons


def _source_rows(report: Report, store: Store) -> pl.LazyFrame:
    try:
        failed = RunFolder(store, report.folder).failed.scan_checked()
    except FileNotFoundError:  # the run's records have been cleaned up
        return pl.LazyFrame(schema={"id": pl.UInt64, "cells": pl.String})
    firsts = {step.key: RECORD_IDS.make(number, 0) for number, step in enumerate(report.steps, 1)}
    step, position = (pl.col(RECORD).str.split("#").list.get(at) for at in (0, 1))
    names = failed.drop(OWN_COLUMNS).collect_schema().names()
    cells = [f"{name}: " + column(name).cast(pl.String) for name in names] or [pl.lit(None, pl.String)]
    return failed.select(
        id=step.replace_strict(firsts, return_dtype=pl.UInt64) + position.cast(pl.UInt64),
        cells=pl.concat_str(cells, separator=" · ", ignore_nulls=True),
    )
