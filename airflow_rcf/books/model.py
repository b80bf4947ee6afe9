"""The terms in which a book is read and written. Rows are Polars frames of text, exact decimals and UTC instants."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

MESSAGE = "rcf:message"
IDENTIFIER = "identifier:"
"""Begins the name of a column of identifiers: `identifier:Isin`, `identifier:LegalEntity/Acme/Firm`."""
FIELD = "field:"
"""Begins the name of a column that fills a field of a custom entity, data point or task."""
BUNDLE = "rcf:bundle"
"""Transactions of one portfolio that share a value here, as the legs of a trade do, get one verdict."""
FROM, UNTIL = "@from", "@until"
"""End the names of the columns that date a time-variant property."""

Mode = Literal["Set", "Adjust"]
DataType = Literal["string", "number", "date", "boolean"]
Batches = Iterable[pl.DataFrame]
"""A book may go through them more than once."""

TRANSACTION_KEY = ("scope", "code", "transaction_id")
INSTANT_KEY = ("scope", "code", "effective_at")
SERIES_KEY = ("scope", "provider", "price_source", "instrument_id_type", "instrument_id", "quote_type", "field")
QUOTE_KEY = (*SERIES_KEY, "effective_at")


@dataclass(frozen=True)
class Property:
    """A property of the rows being written. Its values are in the column named `key`; null leaves it unset."""

    key: str
    data_type: DataType = "string"
    is_perpetual: bool = True


@dataclass(frozen=True)
class Field:
    """A field of a custom entity type, a dataset or a task definition."""

    name: str
    data_type: DataType = "string"
    is_key: bool = False
    is_required: bool = False
    is_perpetual: bool = True


@dataclass(frozen=True)
class TypeDefinition:
    """What a custom entity type or a dataset is created with."""

    display_name: str
    description: str
    fields: Sequence[Field]


@dataclass(frozen=True, eq=False)
class Answer:
    """What became of some of the rows given. They keep all their columns, and gain `MESSAGE` unless `accepted`.

    Each row is `accepted`, `refused` or `pending` LUSID's approval exactly once. It may also be `warned` about.
    """

    verdict: Literal["accepted", "refused", "pending", "warned"]
    rows: pl.DataFrame
    needs_attention: bool = False
    """Whether it is a warning that a person must act on."""
