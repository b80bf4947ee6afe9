"""Frames as sets of keys, which is how plans and rules mostly use them."""

from datetime import date

import polars as pl


def stacked(*frames: pl.DataFrame | None) -> pl.DataFrame:
    return pl.concat([frame for frame in frames if frame is not None], how="diagonal_relaxed")


def only(rows: pl.DataFrame, others: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    """The rows whose key the others have. Here, and in `without`, an empty value equals another."""
    return rows.join(others, on=on, how="semi", nulls_equal=True, maintain_order="left")


def without(rows: pl.DataFrame, others: pl.DataFrame, on: list[str]) -> pl.DataFrame:
    return rows.join(others, on=on, how="anti", nulls_equal=True, maintain_order="left")


def among(rows: pl.DataFrame, column: str) -> pl.Expr:
    """Whether a row has one of the values that these have."""
    return pl.col(column).is_in(rows[column].implode())


def days_of(instants: pl.Series) -> list[date]:
    return instants.unique().dt.date().drop_nulls().unique().sort().to_list()
