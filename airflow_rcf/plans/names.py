"""Instruments as people know them."""

from collections.abc import Iterable, Sequence

import polars as pl

from airflow_rcf.books.limits import CURRENCY_PREFIX, LUID
from airflow_rcf.books.reader import BookReader

_SHOWN = ("Isin", "Cusip", "Sedol", "ClientInternal")
_MOST_NAMED = 2_000


class InstrumentNames:
    """Such as `Apple Inc (Isin US0378331005)`. An instrument that the book does not know goes by its LUID."""

    def __init__(self, book: BookReader, scopes: Sequence[str]) -> None:
        self._book, self._scopes = book, scopes or ["default"]
        self._names: dict[str, str] = {}

    def of(self, luids: Iterable[str | None]) -> dict[str, str]:
        wanted = [luid for luid in dict.fromkeys(luids) if luid][:_MOST_NAMED]
        keys = [f"Instrument/default/{type}" for type in _SHOWN]
        for scope in self._scopes:
            new = [luid for luid in wanted if luid not in self._names and not luid.startswith(CURRENCY_PREFIX)]
            if not new:
                break
            found = self._book.find_instruments(scope, LUID, pl.Series(new), keys)
            for luid, name, *values in found.select("luid", "name", *keys).iter_rows():
                identifiers = (f"{type} {value}" for type, value in zip(_SHOWN, values, strict=True) if value)
                self._names[luid] = f"{name} ({next(identifiers, luid)})"
        return {luid: self._names.get(luid, luid) for luid in wanted}

    def column(self, luids: pl.Series) -> pl.Series:
        return luids.replace(self.of(luids.unique(maintain_order=True)))
