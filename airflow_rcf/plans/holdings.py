"""The plan for holdings."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

import polars as pl

from airflow_rcf.books.model import MESSAGE, Answer, Mode, Property
from airflow_rcf.books.reader import BookReader
from airflow_rcf.books.rows import PORTFOLIO_NAME, TEXT, column_as_text, with_absent
from airflow_rcf.flows.context import SinkContext
from airflow_rcf.flows.spool import Spool
from airflow_rcf.flows.staging import Staged
from airflow_rcf.plans.columns import (
    BEFORE,
    DIFFERS,
    IS_CANCEL,
    NEW,
    PORTFOLIO_KEY,
    REPLACES,
    REVISED,
    UNCHANGED,
    own_values,
)
from airflow_rcf.plans.frames import days_of, only, stacked, without
from airflow_rcf.plans.lots import (
    HOLDING,
    INSTANT,
    KEYS,
    LOTS_DIFFER,
    as_lots,
    compared,
    in_currencies_of,
    sub_holding_keys,
)
from airflow_rcf.plans.past import Past
from airflow_rcf.plans.plan import Plan, finish
from airflow_rcf.records.columns import FILE, HIDDEN_COLUMNS, IS_SET_ASIDE
from airflow_rcf.records.ledger import Kind
from airflow_rcf.runs.entry import Entry
from airflow_rcf.runs.journal import Journal
from airflow_rcf.settings.errors import plural

LOTS, REPLACED = "lots", "replaced"
"""Tables of what is stated for each instant, with its `mode`, and of the adjustment that the instant had before."""
IS_SENT = "rcf:is sent"
"""False for the lots of an instant that has exactly them already."""
IS_STATEMENT = "rcf:is statement"
"""The lot is part of all that its source knows of the portfolio, whether it is sent as a Set or not."""
IS_UNTIMED = "rcf:is untimed"
"""The lot is at 00:00 only because nothing said when in the day it was held."""
WRITTEN, PORTFOLIO = "portfolios written", "rcf:portfolio"
"""A table for the report and later sinks, of `PORTFOLIO` as `scope/code`, and `effective_at`."""
_FLAGS = (REPLACES, IS_STATEMENT, IS_UNTIMED)
_MOST_LISTED, _ROWS_A_BATCH = 50, 500_000


class HoldingPlan(Plan):
    """Lots are what is sent, an instant at a time. The changes are in holdings, against the book's positions.

    A lot with no `FILE` was stated by no record. Where lots have `REPLACES`, they are the instant's whole adjustment.
    """

    unit: ClassVar = INSTANT
    sent_tables: ClassVar = [LOTS]
    is_sent: ClassVar = pl.col(IS_SENT)

    def __init__(self, ctx: SinkContext, past: Past, staged: Staged, properties: Sequence[Property] = ()) -> None:
        super().__init__(ctx, past, staged, properties)
        self.tables |= {LOTS: Spool(ctx), REPLACED: Spool(ctx)}
        self.dropped: pl.DataFrame | None = None
        """The holdings that a resent Adjust no longer has."""
        self._written: set[str] = set()

    def add(self, lots: pl.DataFrame, changes: pl.DataFrame | None = None) -> None:
        """Plan the lots of some whole portfolios. An undo knows already what `changes` they make to the holdings."""
        lots = with_absent(as_lots(lots), dict.fromkeys(_FLAGS, pl.Boolean()) | HIDDEN_COLUMNS)
        lots = lots.with_columns(pl.col(_FLAGS).fill_null(False))
        book, instants = self.ctx.book, lots.select(*INSTANT, "mode", REPLACES).unique(INSTANT, maintain_order=True)
        replaced = as_lots(book.adjustments(instants.select(INSTANT)))
        at_instant = self._against_adjustments(lots, replaced)
        sent = _instants_to_send(instants, at_instant, replaced)
        if changes is None:
            # Where only the adjustment is put back, or it is already as asked, it is all that need be compared.
            by_position = sent.filter(~pl.col(REPLACES))
            changes = stacked(
                self._against_positions(only(lots, by_position, INSTANT), replaced, at_instant),
                without(at_instant, by_position, INSTANT).with_columns(pl.lit(True).alias(REPLACES)),
            )
        self._sort(stacked(at_instant.clear(), changes))
        lots = lots.join(
            sent.select(*INSTANT, pl.lit(True).alias(IS_SENT)), on=INSTANT, how="left", maintain_order="left"
        )
        self.tables[LOTS].add(lots.with_columns(pl.col(IS_SENT).fill_null(False)))
        self.tables[REPLACED].add(only(replaced, sent, INSTANT))

    @staticmethod
    def _against_adjustments(lots: pl.DataFrame, replaced: pl.DataFrame) -> pl.DataFrame:
        return _affected(compared(lots, replaced), lots)

    def _against_positions(self, lots: pl.DataFrame, replaced: pl.DataFrame, at_instant: pl.DataFrame) -> pl.DataFrame:
        instants, keys = lots.select(INSTANT).unique(), [one.key for one in self.entry.properties]
        if instants.is_empty():
            return at_instant.clear()
        positions = _after_earlier_lots(as_lots(self.ctx.book.positions(instants, keys)), lots, replaced)
        changes = _affected(compared(lots, positions), lots).drop(LOTS_DIFFER)
        # A position has no lots to compare, but what it was made from at this very instant has.
        relotted = at_instant.filter(LOTS_DIFFER, pl.col(BEFORE + "units").is_not_null()).select(*HOLDING, LOTS_DIFFER)
        return changes.join(relotted, on=HOLDING, how="left", nulls_equal=True, maintain_order="left")

    def _sort(self, changes: pl.DataFrame) -> None:
        was_held, is_held = (pl.col(name).fill_null(0) != 0 for name in (BEFORE + "units", "units"))
        differs = (pl.col(DIFFERS) != "") | pl.col(LOTS_DIFFER).fill_null(False)
        changes = changes.with_columns((was_held & ~is_held).alias(IS_CANCEL))
        self.tables[NEW].add(changes.filter(is_held & ~was_held).drop(pl.selectors.starts_with(BEFORE)))
        self.tables[REVISED].add(changes.filter(was_held & differs))
        self.tables[UNCHANGED].add(changes.filter(was_held & ~differs).select(*HOLDING, FILE, BEFORE + "units"))

    def mentions(self) -> pl.DataFrame:
        """Each portfolio that a record names, with its `FILE`, whatever became of the record."""
        columns, staged = [*PORTFOLIO_KEY, FILE], self.staged
        rows = [spool.pick(~IS_SET_ASIDE, *columns).unique() for spool in (staged.rows, staged.left_out) if len(spool)]
        return stacked(pl.DataFrame(schema={"scope": TEXT, "code": TEXT, FILE: pl.UInt32}), *rows).drop_nulls()

    def zeroed(self) -> pl.DataFrame:
        """The holdings that would become zero although no record says that they are."""
        rows = self.tables[REVISED].pick(pl.col(IS_CANCEL) & pl.col(FILE).is_null())
        return without(rows, self.tables[LOTS].pick(pl.col(REPLACES), *INSTANT), INSTANT)

    @property
    def is_empty(self) -> bool:
        return not self.tables[LOTS].pick(None, IS_SENT)[IS_SENT].any()

    def skip(self, keys: pl.DataFrame) -> None:
        """A portfolio's other instants may have been compared with what is skipped, so they are planned again."""
        super().skip(keys)
        if (rest := self.withdraw(keys.select(PORTFOLIO_KEY).unique())).height:
            self.add(rest)

    def withdraw(self, portfolios: pl.DataFrame) -> pl.DataFrame:
        """Take these portfolios out of the plan, and give their lots, to be added again."""
        taken = {name: rows.take(portfolios, PORTFOLIO_KEY) for name, rows in self.tables.items()}
        return taken[LOTS].drop(IS_SENT)

    def _take(self, kind: Kind, keys: pl.DataFrame) -> dict[str, pl.DataFrame]:
        on = [name for name in keys.columns if name != MESSAGE]
        if len(self.staged.rows):
            self.record(kind, self.staged.rows.take(keys, on))
        # An instant's adjustment is replaced as a whole, whichever of its lots are sent.
        tables = [table for table in self.tables if table != REPLACED or "luid" not in on]
        return {table: self.tables[table].take(keys, on) for table in tables}

    def _describe(self) -> None:
        instants = self.tables[LOTS].pick(None, *INSTANT).unique()
        portfolios = instants.select(PORTFOLIO_NAME.unique().sort()).to_series()
        self.entry.has_sets = not self.is_empty
        self.entry.days = days_of(instants["effective_at"])
        self.entry.portfolios = portfolios.to_list() if len(portfolios) <= _MOST_LISTED else None

    def _stored(self) -> dict[str, Spool]:
        """The lots say what was restated."""
        return {name: rows for name, rows in super()._stored().items() if name != UNCHANGED}

    def _send(self) -> Iterator[Answer]:
        book = self.ctx.book
        for lots in whole_portfolios(self.tables[LOTS]):
            yield Answer("accepted", lots.filter(~pl.col(IS_SENT)))
            lots = lots.filter(IS_SENT).drop(KEYS)
            if (whole := lots.filter(REPLACES)).height:
                texts = (column_as_text(whole, name) for name in own_values(whole) if "/" in name and "@" not in name)
                yield from book.replace_adjustments(whole.with_columns(texts).drop(pl.selectors.contains("@")))
            modes: tuple[Mode, ...] = ("Set", "Adjust")
            for mode in modes:
                if (some := lots.filter(~pl.col(REPLACES), pl.col("mode") == mode)).height:
                    keys = [
                        key
                        for key in sub_holding_keys(some)
                        if key in self.staged.rows.empty_frame or some[key].count()
                    ]
                    yield from book.write_holdings(mode, [some], keys, self.entry.properties)

    def _pretend(self) -> Iterator[Answer]:
        return (Answer("accepted", lots) for lots in self.tables[LOTS])

    def _enter(self, answers: Iterable[Answer]) -> list[pl.DataFrame]:
        """An instant gets one verdict, which stands for all the records that its lots were made from."""
        verdicts: dict[str, list[pl.DataFrame]] = {"accepted": [], "pending": [], "refused": []}
        try:
            for answer in answers:
                if answer.verdict == "warned":
                    super()._enter([answer])
                elif answer.rows.height:
                    columns = pl.selectors.by_name(*INSTANT, MESSAGE, require_all=False)
                    verdicts[answer.verdict].append(answer.rows.select(columns).unique(INSTANT))
        finally:
            self._enter_verdicts(
                {verdict: stacked(*found).unique(INSTANT) for verdict, found in verdicts.items() if found}
            )
        return [instants.select(INSTANT) for instants in verdicts["refused"]]

    def _enter_verdicts(self, verdicts: dict[str, pl.DataFrame]) -> None:
        kinds: dict[str, Kind] = {"accepted": "loaded", "pending": "pending", "refused": "failed"}
        for verdict, instants in verdicts.items():
            for rows in self.staged.rows:
                self.record(kinds[verdict], rows.join(instants, on=INSTANT, maintain_order="left"))
            named = instants.with_columns(PORTFOLIO_NAME.alias(PORTFOLIO)).sort(INSTANT)
            if verdict == "refused":
                for portfolio, why in named.unique(PORTFOLIO, maintain_order=True).select(PORTFOLIO, MESSAGE).rows():
                    self.ctx.error(f"The book refused the holdings of {portfolio}: {why}")
            else:
                self.ctx.save(WRITTEN, named.select(PORTFOLIO, "effective_at"))
            if verdict == "accepted":
                self._written.update(named[PORTFOLIO])

    def _summary(self, counts: dict[str, int]) -> str | None:
        if not self._written:
            return None
        modes = self.tables[LOTS].pick(None, "mode")["mode"]
        verb = "Put back" if self.entry.undoes else "Set" if (modes == "Set").all() else "Adjusted"
        return f"{verb} the holdings of {plural(len(self._written), 'portfolio')}."

    @classmethod
    def settle(cls, book: BookReader, journal: Journal, entry: Entry) -> None:
        lots, unwritten = journal.read([entry], [LOTS], where=pl.col(IS_SENT)), None
        if lots is not None:
            instants = lots.select(*INSTANT, "mode", REPLACES).unique(INSTANT)
            now = as_lots(book.adjustments(instants.select(INSTANT)))
            unwritten = _instants_to_send(instants, cls._against_adjustments(lots, now), now).select(INSTANT)
        finish(journal, entry, unwritten, {})


def whole_portfolios(spool: Spool) -> Iterator[pl.DataFrame]:
    """Batches in which no portfolio is split."""
    if len(spool) <= _ROWS_A_BATCH:
        yield from [spool.pick()] if len(spool) else []
        return
    sizes = spool.pick(None, *PORTFOLIO_KEY).group_by(PORTFOLIO_NAME.alias("name")).len().sort("name")
    for batch in sizes.with_columns(batch=pl.col("len").cum_sum() // _ROWS_A_BATCH).partition_by("batch"):
        yield spool.pick(PORTFOLIO_NAME.is_in(batch["name"].implode()))


def _affected(changes: pl.DataFrame, lots: pl.DataFrame) -> pl.DataFrame:
    """An Adjust leaves alone the holdings that it does not mention."""
    partial = lots.filter(pl.col("mode") == "Adjust", ~pl.col(REPLACES)).select(INSTANT).unique()
    if partial.is_empty():
        return changes
    is_mentioned = pl.col("units").is_not_null()
    return stacked(changes.filter(is_mentioned), without(changes.filter(~is_mentioned), partial, INSTANT))


def _instants_to_send(instants: pl.DataFrame, at_instant: pl.DataFrame, replaced: pl.DataFrame) -> pl.DataFrame:
    """Those whose adjustment is not yet as asked. An Adjust may be part of a Set that is there."""
    modes = replaced.select(*INSTANT, had="mode").unique(INSTANT)
    differs = at_instant.filter((pl.col(DIFFERS) != "") | pl.col(LOTS_DIFFER)).select(*INSTANT, differs=True).unique()
    both = instants.join(modes, on=INSTANT, how="left").join(differs, on=INSTANT, how="left")
    has_other_mode = pl.col("mode").ne_missing(pl.col("had")) & (pl.col(REPLACES) | (pl.col("mode") == "Set"))
    return both.filter(has_other_mode | pl.col("differs")).select(instants.columns)


def _after_earlier_lots(positions: pl.DataFrame, lots: pl.DataFrame, replaced: pl.DataFrame) -> pl.DataFrame:
    """Where the lots state several days, each day follows the one before, unless the book has its own word for it."""
    days = lots.select(*INSTANT, "mode").unique(INSTANT).sort(INSTANT)
    days = days.with_columns(next=pl.col("effective_at").shift(-1).over(PORTFOLIO_KEY)).drop_nulls("next")
    adjusted = replaced.select(*PORTFOLIO_KEY, next="effective_at")
    days = without(days, adjusted, [*PORTFOLIO_KEY, "next"])
    if days.is_empty():
        return positions
    carried = lots.join(days.drop("mode"), on=INSTANT).with_columns(effective_at="next").drop_nulls("luid")
    carried = carried.with_columns(column_as_text(carried, name) for name in own_values(carried) if "/" in name)
    positions = without(positions, days.filter(mode="Set").with_columns(effective_at="next"), INSTANT)
    return stacked(without(positions, in_currencies_of(carried, positions), HOLDING), carried.drop("next"))
