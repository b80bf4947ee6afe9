"""The hidden columns that every record carries."""

from enum import IntEnum

import polars as pl

from airflow_rcf.expressions.fields import DECIMAL_STYLE
from airflow_rcf.formats.contract import LINE

ID = "rcf:id"
"""The number of the step that made the record, times `IDS_PER_STEP`, plus its position there. Copies share it."""
LEG = "rcf:leg"
"""Tells apart the records expanded from one row. 0 for a record that was never expanded."""
FILE = "rcf:file"
"""The number of the step that read the file, times `FILES_PER_STEP`, plus its position there."""
TYPE = "rcf:type"
STATE = "rcf:state"
CAUSE = "rcf:cause"
"""The number of the step at which the record was lost."""
FILTERED = "rcf:filtered"
"""Left out on purpose. It travels on, but reaches no sink and holds nothing back."""
LABEL = "rcf:label"
"""The value of `rowIdentifierField`."""
ROW = "rcf:row"
"""The record's position in the input of the step at work. It is never stored."""

IDS_PER_STEP, FILES_PER_STEP = 1 << 40, 1 << 20
ANY_TYPE = "rcf:any"
"""The type of a record whose type could not be worked out. It may belong to any processor."""

ACCOUNTING = pl.Schema(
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
USUAL = {
    name: pl.lit(value, ACCOUNTING[name])
    for name, value in {LEG: 0, LABEL: None, TYPE: None, DECIMAL_STYLE: 0, STATE: 0, CAUSE: 0, FILTERED: False}.items()
}
"""What these are for a record to which nothing has happened."""


class State(IntEnum):
    """Records that are not live are casualties. They travel on, so that a sink knows what it is missing."""

    LIVE = 0
    DIVERTED = 1
    """It left by another output, and may yet come back through a Merge."""
    REJECTED = 2
    UNREADABLE = 3
    """Lost, and none of its fields can be trusted."""


IS_LIVE = (pl.col(STATE) == State.LIVE) & ~pl.col(FILTERED)
IS_REJECTED = (pl.col(STATE) != State.LIVE) & ~pl.col(FILTERED)
