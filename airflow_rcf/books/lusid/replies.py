"""LUSID's entities as frames."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from airflow_rcf.books.rows import TEXT

Json = dict[str, Any]


def is_pending(reply: Json) -> bool:
    """Whether a change to one entity awaits approval."""
    return bool((reply.get("stagedModifications") or {}).get("countPending"))


def frame(records: Iterable[Json], columns: Mapping[str, pl.DataType], texts: Iterable[str] = ()) -> pl.DataFrame:
    """These columns, and a text column for each of `texts`. Numbers go by way of text, so that they stay exact."""
    columns, listed = {**columns, **dict.fromkeys(texts, TEXT)}, list(records)
    data = {name: [None if (value := one.get(name)) is None else str(value) for one in listed] for name in columns}
    return pl.DataFrame(data, dict.fromkeys(columns, TEXT)).with_columns(
        pl.col(name).str.to_datetime("%+", time_unit="us", time_zone="UTC")
        if dtype.is_temporal()
        else pl.col(name).cast(dtype)
        for name, dtype in columns.items()
    )
