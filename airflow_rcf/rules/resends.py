"""A resend is a later file for the same business date that repeats more than half of an earlier one's keys."""

from collections.abc import Iterator, Sequence

import polars as pl

from airflow_rcf.plans.columns import IS_CANCEL
from airflow_rcf.plans.frames import only, without
from airflow_rcf.plans.past import Past
from airflow_rcf.records.columns import FILE
from airflow_rcf.runs.entry import Entry, LoadedFile
from airflow_rcf.runs.journal import ENTRY

WOULD = "Leave in the book what a resend has dropped. The held changes include taking it out"
SETTING = '`onResend: "Cancel"` or `"Keep"`'
ADVICE = 'Set onResend to "Cancel" or "Keep"'


def earlier_entries(past: Past) -> list[Entry]:
    """This step's earlier entries for the date."""
    now = past.now
    return [one for one in past.own(past.earlier_runs) if (one.step, one.run_date) == (now.step, now.run_date)]


def dropped_since(
    past: Past, entries: list[Entry], stated: pl.DataFrame, mentions: pl.DataFrame, key: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """The rows of earlier runs' files that a resend in this run lacks, with the resend's `FILE`."""
    for entry in entries:
        later = [file for file in past.now.files if all(one.number > entry.number for one, _ in past.loads_of(file))]
        for earlier in deliveries(entry.files):
            rows = stated.filter(pl.col(ENTRY) == entry.number, pl.col(FILE).is_in(earlier))
            yield from dropped_from(rows, mentions, later, key)


def dropped_from(
    earlier: pl.DataFrame, mentions: pl.DataFrame, later: Sequence[LoadedFile], key: Sequence[str]
) -> Iterator[pl.DataFrame]:
    earlier = earlier.unique(key, maintain_order=True)
    lacking = without(earlier, mentions, list(key))
    if lacking.is_empty() or lacking.height * 2 >= earlier.height:
        return
    is_cancel = pl.col(IS_CANCEL).fill_null(False) if IS_CANCEL in mentions else pl.lit(False)
    for files in deliveries(later):
        own = mentions.filter(pl.col(FILE).is_in(files))
        # A cancel neither repeats a key nor lacks it, so a file of cancels is no resend.
        standing = without(earlier, own.filter(is_cancel), list(key))
        if only(standing, own, list(key)).height * 2 > standing.height:
            yield lacking.with_columns(pl.lit(files[0], pl.UInt32).alias(FILE))
            return


def deliveries(files: Sequence[LoadedFile]) -> list[list[int]]:
    """The files' numbers, with the pages of one reply together."""
    by_rank: dict[int, list[int]] = {}
    for file in files:
        by_rank.setdefault(file.rank, []).append(file.number)
    return list(by_rank.values())


def listed(dropped: pl.DataFrame, by: list[str], name: pl.Expr) -> pl.DataFrame:
    names = pl.col("dropped").unique().sort()
    more = pl.when(names.len() > 5).then(pl.format(" and {} more", names.len() - 5)).otherwise(pl.lit(""))
    return dropped.with_columns(dropped=name).group_by(by).agg(dropped=names.head(5).str.join(", ") + more)
