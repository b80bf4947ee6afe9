"""The hidden columns that every record carries."""

from enum import IntEnum

import polars as pl

from airflow_rcf.expressions.fields import DECIMAL_STYLE
from airflow_rcf.formats.contract import LINE

ID = "rcf:id"
"""The step that made the record, and its position there; see `RECORD_IDS`. Copies share it."""
LEG = "rcf:leg"
"""Tells apart the records expanded from one row. 0 for a record that was never expanded."""
FILE = "rcf:file"
"""The step that read the file, and its position there; see `FILE_NUMBERS`."""
TYPE = "rcf:type"
STATE = "rcf:state"
CAUSE = "rcf:cause"
"""The number of the step at which the record was rejected."""
FILTERED = "rcf:filtered"
"""Left out on purpose. It travels on, but reaches no sink and holds nothing back."""
LABEL = "rcf:label"
"""The value of `rowIdentifierField`."""
ROW = "rcf:row"
"""The record's position in the input of the step at work. It is never stored."""
DEFERRED = "rcf:deferred"
"""Why a record that is still live will fail at the next sink, unless that excuses it. Few batches have this column."""
ORIGINAL = "rcf:original:"
"""With a field's folded name: what its cells were in the file, where a replay has mended them."""

ANY_TYPE = "rcf:any"
"""The type of a record whose type could not be worked out. It may belong to any processor."""

HIDDEN_COLUMNS = pl.Schema(
    {
        ID: pl.UInt64,
        LEG: pl.UInt32,
        FILE: pl.UInt32,
        LINE: pl.UInt32,
        LABEL: pl.String,
        TYPE: pl.String,
        DECIMAL_STYLE: pl.UInt8,
        STATE: pl.UInt8,
        CAUSE: pl.UInt16,
        FILTERED: pl.Boolean,
    }
)
"""Those above, with the `LINE` that a parser gives and the `DECIMAL_STYLE` by which text is read as numbers."""
HIDDEN_DEFAULTS = {
    name: pl.lit(value, HIDDEN_COLUMNS[name])
    for name, value in {LEG: 0, LABEL: None, TYPE: None, DECIMAL_STYLE: 0, STATE: 0, CAUSE: 0, FILTERED: False}.items()
}
"""What these are for a record to which nothing has happened."""


class State(IntEnum):
    """A record that is not live is rejected. It travels on, so that a sink knows what it is missing."""

    LIVE = 0
    DIVERTED = 1
    """It left by another output, and may yet come back through a Merge."""
    REJECTED = 2
    """It failed, was flagged, or was held back."""
    UNREADABLE = 3
    """Rejected, and none of its fields can be trusted."""


IS_LIVE = (pl.col(STATE) == State.LIVE) & ~pl.col(FILTERED)
IS_REJECTED = (pl.col(STATE) != State.LIVE) & ~pl.col(FILTERED)
IS_SET_ASIDE = (pl.col(STATE) == State.DIVERTED) & pl.col(FILTERED)
"""Not meant for this flow at all, as when it is of another type or account.

It travels on only so that a Set can tell why a holding is missing. It mentions no portfolio, and empties none.
"""
