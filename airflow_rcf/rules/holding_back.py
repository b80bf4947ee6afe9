"""Holdings are never written from an incomplete picture."""

import polars as pl

from airflow_rcf.books.limits import UNKNOWN_INSTRUMENT
from airflow_rcf.books.model import Mode
from airflow_rcf.flows.context import StepContext
from airflow_rcf.flows.staging import Staged
from airflow_rcf.formats.contract import LINE
from airflow_rcf.plans.holdings import PORTFOLIO, WRITTEN
from airflow_rcf.records.columns import FILE, FILTERED, IS_SET_ASIDE, LABEL, ROW, STATE, State
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.settings.errors import plural

KEYS = "rcf:keys"
"""The sub-holding keys' values as one text, or null where they cannot be told."""
PORTFOLIO_INSTANT = (PORTFOLIO, "effective_at")
HOLDING_KEY = (*PORTFOLIO_INSTANT, "luid", KEYS)
HELD = "portfolios held"
"""A table of `PORTFOLIO` with a `reason`."""


def report_held(reasons: pl.DataFrame, ctx: StepContext) -> None:
    ctx.save(HELD, reasons)
    for portfolio, reason in reasons.iter_rows():
        ctx.error(f"Portfolio {portfolio} was held back: {reason}.")


class HoldingBack:
    """The checks that hold a portfolio's holdings back. They share one list of the portfolios that are held."""

    def __init__(self, staged: Staged, mode: Mode, ctx: StepContext) -> None:
        self._staged, self._mode, self._ctx = staged, mode, ctx
        self._held: set[str] = set()
        self._holds_all = False
        self._emptied: pl.DataFrame | None = None

    def review(self) -> None:
        self._keep_latest_files()
        self._hold_for_rejected()
        if self._mode == "Set":
            self._hold_lists_of_changes()
        if len(self._staged.rows):
            self._hold_resends()
            if self._mode == "Set":
                self._hold_disagreeing_sources()
            self._hold(self._second_writes(self._staged.rows.pick(None, *PORTFOLIO_INSTANT).unique()))
        if self._mode == "Set":
            self._find_emptied()

    def emptied(self) -> pl.DataFrame | None:
        """A row with no instrument for each portfolio whose rows are all filtered zeroes, unless it is held back."""
        if self._emptied is None or not len(self._staged.left_out):
            return None
        is_left = pl.col(ROW).is_in(self._staged.left_out.pick(None, ROW)[ROW].implode())
        rows = self._emptied.filter(is_left, ~pl.col(PORTFOLIO).is_in(self._held))
        return rows if rows.height else None

    def _find_emptied(self) -> None:
        """Find the portfolios that have only filtered zeroes."""
        left_out, rows = self._staged.left_out, self._staged.rows
        if self._holds_all or not len(left_out):
            return
        is_writable = pl.col(PORTFOLIO).is_not_null() & ~pl.col(PORTFOLIO).is_in(self._held)
        is_zero = ((pl.col("units") == 0) & pl.col("effective_at").is_not_null()).fill_null(False)
        zeroes = left_out.pick(pl.col(FILTERED) & ~IS_SET_ASIDE & is_writable).filter(is_zero.all().over(PORTFOLIO))
        emptied = zeroes.unique(PORTFOLIO_INSTANT, keep="first", maintain_order=True)
        if len(rows):
            emptied = emptied.join(rows.pick(None, *PORTFOLIO_INSTANT).unique(), on=PORTFOLIO_INSTANT, how="anti")
        self._hold(self._second_writes(emptied.select(PORTFOLIO_INSTANT)))
        self._emptied = emptied.with_columns(luid=pl.lit(None, pl.String))

    def _keep_latest_files(self) -> None:
        numbers = [number for number, file in self._ctx.input.files.items() if file.policy == "LatestPerPortfolio"]
        spools = [spool for spool in (self._staged.rows, self._staged.left_out) if len(spool)]
        if not numbers or not spools:
            return
        mentions = pl.concat(
            spool.pick(pl.col(FILE).is_in(numbers) & ~IS_SET_ASIDE, PORTFOLIO, FILE).unique() for spool in spools
        )
        age = self._ctx.input.file_rank()
        old = mentions.drop_nulls().filter(age < age.max().over(PORTFOLIO, FILE_NUMBERS.step_of(pl.col(FILE))))
        for rows in self._staged.rows:
            self._staged.remove("skipped", rows.join(old, on=[PORTFOLIO, FILE], how="semi"))
        for rows in self._staged.left_out:
            self._staged.left_out.drop(rows.join(old, on=[PORTFOLIO, FILE], how="semi"))
        for (number,), passed in old.unique().sort(FILE, PORTFOLIO).group_by(FILE, maintain_order=True):
            names = ", ".join(passed[PORTFOLIO].head(10))
            self._ctx.note(f"{self._ctx.input.files[number].name} was passed over for {names}: a newer file has them.")

    def _hold_for_rejected(self) -> None:
        rejected = self._staged.rejected(PORTFOLIO, "luid", KEYS)
        if rejected is None:
            return
        unread = pl.concat_str(self._ctx.input.places(), LABEL, separator=": ")
        reason = (
            pl.when(pl.col(LINE).is_null()).then(unread).otherwise(self._ctx.input.places() + " could not be loaded")
        )
        rejected = rejected.with_columns(reason=reason.fill_null("a record could not be loaded"))
        unplaced = rejected.filter(pl.col(PORTFOLIO).is_null() | (pl.col(STATE) == State.UNREADABLE))
        if unplaced.height:
            self._holds_all = True
            why = unplaced["reason"][0] + (", and its portfolio cannot be told" if unplaced[LINE][0] else "")
            self._ctx.error(f"Every portfolio was held back: {why}.")
            if len(self._staged.rows):
                self._ctx.save(HELD, self._staged.rows.pick(None, PORTFOLIO).unique().with_columns(reason=pl.lit(why)))
            self._staged.remove_where("pending", pl.lit(True))
            return
        is_whole = pl.lit(self._mode == "Set") | pl.col("luid").is_null()
        self._hold(_one_reason(rejected.filter(is_whole)))
        self._hold_holdings(rejected.filter(~is_whole & ~pl.col(PORTFOLIO).is_in(self._held)))

    def _hold_holdings(self, rejected: pl.DataFrame) -> None:
        reasons = _one_reason(rejected)
        self._ctx.save(HELD, reasons)
        for portfolio, reason in reasons.iter_rows():
            self._ctx.error(f"Part of portfolio {portfolio} was held back: {reason}.")
        known = rejected.filter(pl.col("luid") != UNKNOWN_INSTRUMENT).select(PORTFOLIO, "luid", sought=KEYS).unique()
        if known.is_empty():
            return
        for rows in self._staged.rows:
            rows = rows.join(known, on=[PORTFOLIO, "luid"])
            self._staged.remove("pending", rows.filter((pl.col("sought") == pl.col(KEYS)).fill_null(True)).unique(ROW))

    def _hold_lists_of_changes(self) -> None:
        names = {number: file.name for number, file in self._ctx.input.files.items() if file.lists_only_changes}
        spools = [spool for spool in (self._staged.rows, self._staged.left_out) if len(spool)]
        if names and spools:
            listed = pl.concat(
                spool.pick(pl.col(FILE).is_in(list(names)) & ~IS_SET_ASIDE, PORTFOLIO, FILE) for spool in spools
            )
            why = "{} lists only what has changed, and Set would zero the rest. Load it with Adjust"
            reason = pl.format(why, pl.col(FILE).replace_strict(names, return_dtype=pl.String))
            self._hold(listed.drop_nulls().unique(PORTFOLIO).sort(PORTFOLIO).select(PORTFOLIO, reason=reason))

    def _hold_resends(self) -> None:
        """Hold back a portfolio that has one holding in two files, which is more likely a resend than two lots."""
        rows, files = self._staged.rows, self._ctx.input.files
        if rows.pick(None, FILE).select(self._ctx.input.file_rank().n_unique()).item() < 2:
            return
        adds_up = pl.col(FILE).is_in([number for number, file in files.items() if file.policy == "All"])
        sources = rows.pick(None, *HOLDING_KEY, FILE).unique().with_columns(rank=self._ctx.input.file_rank())
        clashes = sources.filter((pl.col("rank").n_unique().over(HOLDING_KEY) > 1) & ~adds_up.all().over(HOLDING_KEY))
        name = pl.col(FILE).replace_strict(
            {number: file.name for number, file in files.items()}, return_dtype=pl.String
        )
        named = clashes.group_by(PORTFOLIO).agg(names=name.unique().sort().head(10).str.join(" and ")).sort(PORTFOLIO)
        why = "a holding is in both {}. Remove one, or set onMultipleFiles"
        self._hold(named.select(PORTFOLIO, reason=pl.format(why, "names")))

    def _hold_disagreeing_sources(self) -> None:
        """Hold back a portfolio whose sources give different dates, since each Set would zero the others' holdings."""
        sources = self._ctx.upstream.sources
        if len(sources) < 2:
            return
        seen = self._staged.rows.pick(None, *PORTFOLIO_INSTANT, FILE)
        seen = seen.with_columns(FILE_NUMBERS.step_of(pl.col(FILE))).unique()
        count = pl.col(FILE).n_unique()
        odd = (
            seen.filter(count.over(PORTFOLIO_INSTANT) < count.over(PORTFOLIO))
            .select(PORTFOLIO)
            .unique()
            .sort(PORTFOLIO)
        )
        why = "its sources give different effective dates, and a Set from one would zero the other's holdings"
        self._hold(odd.with_columns(reason=pl.lit(why)))

    def _second_writes(self, instants: pl.DataFrame) -> pl.DataFrame:
        written = self._ctx.input.table(WRITTEN)
        again = (
            instants.clear() if written is None else instants.join(written.collect(), on=PORTFOLIO_INSTANT, how="semi")
        )
        why = f"this run has already written its holdings, and {self._ctx.name} would write over them"
        return again.select(PORTFOLIO).unique().sort(PORTFOLIO).with_columns(reason=pl.lit(why))

    def _hold(self, reasons: pl.DataFrame) -> None:
        if reasons.is_empty():
            return
        report_held(reasons, self._ctx)
        self._held.update(reasons[PORTFOLIO])
        self._staged.remove_where("pending", pl.col(PORTFOLIO).is_in(reasons[PORTFOLIO].implode()))


def _one_reason(rejected: pl.DataFrame) -> pl.DataFrame:
    found = rejected.group_by(PORTFOLIO).agg(pl.first("reason"), pl.len()).sort(PORTFOLIO)
    reasons = [
        reason + (f", nor could {plural(count - 1, 'other record')}" if count > 1 else "")
        for _, reason, count in found.iter_rows()
    ]
    return found.select(PORTFOLIO, reason=pl.Series(reasons, dtype=pl.String))
