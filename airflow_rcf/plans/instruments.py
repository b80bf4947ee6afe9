"""The plan for instruments."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar

import polars as pl

from airflow_rcf.books.limits import LUID
from airflow_rcf.books.model import FROM, IDENTIFIER, MESSAGE, Answer
from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.rows import TEXT, look_up, named
from airflow_rcf.plans.columns import BEFORE, DIFFERS, EXISTS, NEW, REPLACES, REVISED, own_values
from airflow_rcf.plans.frames import stacked
from airflow_rcf.plans.keyed import KeyedPlan
from airflow_rcf.plans.plan import finish
from airflow_rcf.records.columns import ROW
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import ENTRY, TABLE, Journal
from airflow_rcf.settings.errors import plural
from airflow_rcf.store.path import StorePath

IDENTITY = "identity"
"""An instrument's LUID, or for a new one the identifier that it will be known by."""
PLANNED = "instruments made"
"""A table of the instruments that a dry run would have made by now, with a row for each identifier."""
DEFINITION = ("type", "currency", "simple_type", "foreign_currency")
"""An instrument that exists keeps these."""
_AS_PROPERTY = "Instrument/default/"


class InstrumentPlan(KeyedPlan):
    """It is written to the first of its entry's `instrument_scopes`."""

    unit: ClassVar = [IDENTITY]
    telling = IDENTITY
    noted: ClassVar = ["luid"]

    @classmethod
    def is_kept(cls, name: str) -> bool:
        return True

    @classmethod
    def read(cls, book: BookReader, rows: pl.LazyFrame, entry: Entry) -> pl.DataFrame:
        names = own_values(rows.head(0).collect())
        keys = {name.replace(IDENTIFIER, _AS_PROPERTY): name for name in names if _is_value(name)}
        luids = rows.select("luid").drop_nulls().collect().to_series()
        found = [pl.DataFrame(schema=dict.fromkeys(["luid", "name", "type", "currency", *keys], TEXT))]
        for scope in entry.instrument_scopes:
            luids = luids.filter(~luids.is_in(found[-1]["luid"].implode()))
            if len(luids):
                found.append(book.find_instruments(scope, LUID, luids, list(keys)).drop("value"))
        return stacked(*found).rename(keys).with_columns(pl.col("luid").alias(IDENTITY))

    @classmethod
    def _differs(cls, both: pl.DataFrame, name: str) -> pl.Expr:
        if name not in DEFINITION:
            return super()._differs(both, name)
        if name in both and BEFORE + name in both:
            return pl.col(EXISTS).fill_null(False) & pl.col(BEFORE + name).is_null() & pl.col(name).is_not_null()
        return pl.col(EXISTS).fill_null(False) & False

    @classmethod
    def reversed(cls, changes: pl.DataFrame) -> pl.DataFrame:
        """What a time-variant property was at each date is not known, so it is left out."""
        return super().reversed(changes).drop(dated_properties(changes), strict=False)

    def _sort(self, rows: pl.DataFrame, found: pl.DataFrame | None = None) -> pl.DataFrame:
        if found is not None:
            self._tell_of_definitions(self.compared(rows, found))
        return super()._sort(rows, found)

    def _tell_of_definitions(self, both: pl.DataFrame) -> None:
        for name in ("type", "currency"):
            old, new = pl.col(BEFORE + name), pl.col(name)
            # On a tenant, that is what most types were created as.
            is_refused = (old.str.to_lowercase() != new.str.to_lowercase()) & (old != "SimpleInstrument")
            refused = both.filter(is_refused) if name in both else both.clear()
            if refused.height:
                luid, was, asked = refused.select("luid", old, new).row(0)
                others = f", nor that of {plural(len(refused) - 1, 'other instrument')}" if len(refused) > 1 else ""
                subject = self.names.of([luid])[luid]
                self.ctx.attention(f"The {name} of {subject} could not be changed from {was} to {asked}{others}.")

    def _is_always_sent(self, rows: pl.DataFrame) -> pl.Expr:
        """Only the latest value of a time-variant property is read, so the book may lack it at this date."""
        return pl.any_horizontal(pl.lit(False), *(pl.col(name).is_not_null() for name in dated_properties(rows)))

    def overwriting(self) -> pl.DataFrame:
        """The rows that would replace a value, and not only fill gaps."""
        rows = self.tables[REVISED].pick()
        tests = (self._differs(rows, name) & pl.col(BEFORE + name).is_not_null() for name in _replaceable(rows))
        return rows.filter(pl.any_horizontal(pl.lit(False), *tests))

    def skip(self, keys: pl.DataFrame) -> None:
        """What fills a gap, or has a date of its own, is still written."""
        rows = self._take("skipped", keys)[REVISED]
        gaps = (pl.when(pl.col(BEFORE + name).is_null()).then(name).alias(name) for name in _replaceable(rows))
        rows = rows.with_columns(gaps).drop(pl.selectors.starts_with(BEFORE), EXISTS, DIFFERS, MESSAGE)
        both = self.compared(rows, self._look_up(rows.lazy()))
        self.tables[REVISED].add(both.filter((pl.col(DIFFERS) != "") | self._is_always_sent(both)))

    @cached_property
    def created(self) -> list[pl.DataFrame]:
        """The `IDENTITY` and `luid` of the instruments that have been made."""
        return [pl.DataFrame(schema={IDENTITY: TEXT, "luid": TEXT})]

    def _send(self) -> Iterator[Answer]:
        yield from self._unsent()
        rows, scope = stacked(self._repeated.empty_frame, *self._to_send()), self.entry.instrument_scopes[0]
        if rows.is_empty():
            return
        for answer in self.ctx.book.upsert_instruments(scope, rows, self.entry.properties):
            if answer.verdict == "accepted":
                self.created.append(answer.rows.select(IDENTITY, "luid"))
            yield answer
        if REPLACES in rows and (erased := self._erased()).height:
            yield from self.ctx.book.unset_instrument_values(scope, erased)

    def _erased(self) -> pl.DataFrame:
        """A row for each property or identifier that an undo takes away again."""
        rows = self.tables[REVISED].pick(pl.col(REPLACES))
        erased = [
            rows.filter(pl.col(name).is_null(), pl.col(BEFORE + name).is_not_null()).with_columns(
                key=pl.lit(name.replace(IDENTIFIER, _AS_PROPERTY))
            )
            for name in filter(_is_value, own_values(rows))
        ]
        return stacked(rows.clear(), *erased).drop(pl.selectors.starts_with(BEFORE))

    def _pretend(self) -> Iterator[Answer]:
        """Later look-ups find the new instruments, under made-up LUIDs."""
        identifiers = pl.selectors.starts_with(IDENTIFIER)
        made = self.tables[NEW].pick().with_columns(luid="NEW_" + pl.coalesce(identifiers))
        self.created.append(made.select(IDENTITY, "luid"))
        made = made.with_columns(scope=pl.lit(self.entry.instrument_scopes[0]))
        facts = ["scope", "luid", "name", "type", "currency"]
        self.ctx.save(PLANNED, made.unpivot(identifiers, index=facts).drop_nulls("value"))
        return super()._pretend()

    def _learnt(self, folder: StorePath) -> dict[str, list[str]]:
        return _with_luids(self.tables[NEW].pick(), stacked(*self.created), folder)

    def _summary(self, counts: dict[str, int]) -> str | None:
        created = f"Created {plural(counts['new'], 'instrument')}" + (
            f", and changed {counts['changed']:,}" if counts["changed"] else ""
        )
        return f"{created}." if counts["new"] or counts["changed"] else None

    @classmethod
    def settle(cls, book: BookReader, journal: Journal, entry: Entry) -> None:
        new, revised = journal.read([entry], [NEW]), journal.read([entry], [REVISED])
        unwritten, learnt = [pl.DataFrame(schema={IDENTITY: TEXT})], {}
        if revised is not None:
            unwritten.append(revised.filter(~cls.is_in_book(book, revised, entry)).select(IDENTITY))
        if new is not None:
            for type, name in named(new, IDENTIFIER).items():
                if type in book.unique_identifier_types():
                    found = book.find_instruments(entry.instrument_scopes[0], type, new[name].drop_nulls())
                    new = new.with_columns(
                        pl.col("luid").fill_null(look_up(pl.col(name), found.select("value", "luid")))
                    )
            unwritten.append(new.filter(pl.col("luid").is_null()).select(IDENTITY))
            learnt = _with_luids(new.drop(ENTRY, TABLE), new.select(IDENTITY, "luid"), journal.new_folder())
        finish(journal, entry, stacked(*unwritten), learnt)


def dated_properties(rows: pl.DataFrame) -> list[str]:
    return [name.removesuffix(FROM) for name in own_values(rows) if name.endswith(FROM)]


def _is_value(name: str) -> bool:
    """Whether the column is an identifier or a property."""
    return name.startswith(IDENTIFIER) or ("/" in name and "@" not in name)


def _replaceable(rows: pl.DataFrame) -> list[str]:
    return ["name", *(name for name in filter(_is_value, own_values(rows)) if name not in dated_properties(rows))]


def _with_luids(new: pl.DataFrame, luids: pl.DataFrame, folder: StorePath) -> dict[str, list[str]]:
    """The table of new instruments again, so that later runs can find them by LUID."""
    made = new.drop("luid", ROW, strict=False).join(luids.drop_nulls(), on=IDENTITY, maintain_order="left")
    if made.is_empty():
        return {}
    part = folder / "created.parquet"
    part.write_frame(made.with_columns(pl.col("luid").alias(IDENTITY)), is_durable=True)
    return {NEW: [part.key]}
