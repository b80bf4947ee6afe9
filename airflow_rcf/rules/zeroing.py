"""Holdings that a Set would zero although the file does not say that they are gone."""

import polars as pl

from airflow_rcf.books.limits import UNKNOWN_INSTRUMENT
from airflow_rcf.plans.columns import PORTFOLIO_KEY, REVISED, UNCHANGED
from airflow_rcf.plans.frames import only, stacked, without
from airflow_rcf.plans.holdings import IS_STATEMENT, LOTS, HoldingPlan
from airflow_rcf.plans.lots import HOLDING, INSTANT, KEYS, as_lots
from airflow_rcf.plans.statements import last_statements, recent_lots
from airflow_rcf.records.columns import FILE, FILTERED, IS_SET_ASIDE
from airflow_rcf.records.ids import FILE_NUMBERS
from airflow_rcf.rules.policies import HoldingPolicy
from airflow_rcf.rules.rule import because, rule
from airflow_rcf.runs.journal import ENTRY

_FEWEST, _MOST_PERCENT = 5, 20
_HAS_UNITS = pl.col("units").ne_missing(0)
_POSITION = [*PORTFOLIO_KEY, "luid"]


@rule(
    f"Zero at least {_FEWEST} holdings and over {_MOST_PERCENT}% of the portfolio's. "
    "A stated zero does not count, nor does a statement of no holdings",
    "`maxZeroedPercent` replaces both numbers",
)
def mass_zeroing(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame:
    most = policy.max_zeroed_percent
    zeroed = _unstated(plan).group_by(INSTANT).len("zeroed")
    counts = zeroed.join(plan.pick([REVISED, UNCHANGED], *INSTANT).group_by(INSTANT).len("held"), on=INSTANT)
    is_many = pl.col("zeroed") * 100.0 > pl.col("held") * float(_MOST_PERCENT if most is None else most)
    counts = counts.filter(is_many, pl.col("zeroed") >= (_FEWEST if most is None else 1))
    limit = "more than maxZeroedPercent allows by default" if most is None else f"over the maxZeroedPercent of {most}"
    return because(counts, "it would zero {} of its {} holdings, " + limit, "zeroed", "held")


@rule("Zero a holding whose row was left out by a filter, a record type, Deduplication or a Python step")
def left_out_row(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame:
    rows = _with_row(plan.zeroed(), _left_out(plan, _HAS_UNITS))
    why = "it would zero {}, which {} lists but a step left out"
    return because(rows, why, pl.lit(plan.names.column(rows["luid"])), "place")


@rule("Zero an instrument that the file holds under an unknown account code", "`details.ignorePortfolioCodes`")
def unknown_account(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame:
    strays = _left_out(plan, _HAS_UNITS & pl.col("scope").is_null() & pl.col("code").is_not_null())
    rows = plan.zeroed().join(strays.select("luid", "place", account="code").unique("luid", keep="first"), on="luid")
    why = (
        'it would zero {}, which {} holds under the unknown account code "{}". '
        "If that account is not ours, list it in ignorePortfolioCodes"
    )
    return because(rows, why, pl.lit(plan.names.column(rows["luid"])), "place", "account")


@rule(
    "Zero a holding that was last Set by another dataflow, or by a pooled file that now lacks the portfolio",
    '`zeroes: "Own"` zeroes only what this dataflow wrote',
)
def silent_source(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame | None:
    zeroed = _unstated(plan)
    last = _last_statements(plan, zeroed)
    if last is None:
        return None
    is_other_dataflow = pl.col("dataflow") != plan.entry.dataflow
    pooled = _from_silent_files(plan, last.filter(~is_other_dataflow))
    if policy.max_zeroed_percent is not None:
        pooled = pooled.filter(~pl.col("source").is_in(_empty_sources(plan)))
    rows = only(stacked(last.filter(is_other_dataflow), pooled), zeroed, HOLDING[:-1])
    name = pl.lit(plan.names.column(rows["luid"]))
    other = pl.format('the dataflow {} last Set. To zero only what this one wrote, set zeroes to "Own"', "dataflow")
    silent = pl.format("came from {}, and no such file mentions the portfolio now", "file")
    why = pl.when(is_other_dataflow).then(other).otherwise(silent)
    return because(rows, "it would zero {}, which {}", name, why)


@rule("Zero a holding of unknown origin while one of several sources read no records", "`maxZeroedPercent`")
def empty_source(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame | None:
    empty = _empty_sources(plan)
    if not empty or policy.max_zeroed_percent is not None:
        return None
    zeroed = _unstated(plan)
    last = _last_statements(plan, zeroed)
    rows = zeroed if last is None else without(zeroed, last, HOLDING[:-1])
    why = "it would zero holdings while {} read no records and maxZeroedPercent is unset"
    return because(rows, why, pl.lit(empty[0]))


@rule('Write over a holding that another dataflow states, with `zeroes: "Own"`', "A sub-holding key for each feed")
def shared_holding(plan: HoldingPlan, policy: HoldingPolicy) -> pl.DataFrame | None:
    past = plan.past
    if policy.mode != "Set" or policy.zeroes != "Own" or len(past.own(past.entries)) == len(past.entries):
        return None
    lots, is_own = plan.tables[LOTS].pick(pl.col(FILE).is_not_null(), *HOLDING), pl.col("dataflow") == past.now.dataflow
    stated = recent_lots(past, lots, is_own | (pl.col("mode") == "Set"), IS_STATEMENT)
    if stated is None:
        return None
    others = last_statements(stated, lots).filter(~is_own, IS_STATEMENT, pl.col("units") != 0)
    rows = only(others, lots, HOLDING[:-1])
    why = "it would write over {}, which the dataflow {} states. If both feeds hold it, give each a sub-holding key"
    return because(rows, why, pl.lit(plan.names.column(rows["luid"])), "dataflow")


def _left_out(plan: HoldingPlan, where: pl.Expr) -> pl.DataFrame:
    """The rows that steps left out on purpose, as lots, each with its `place`."""
    spool = plan.staged.left_out
    rows = spool.pick(pl.col(FILTERED) & where) if len(spool) else plan.tables[LOTS].empty_frame
    return as_lots(rows).with_columns(place=plan.ctx.input.places())


def _with_row(holdings: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """The holdings that some row may be about, with its `place`."""
    rows = rows.select(*_POSITION, "place", row_keys=KEYS, row_at="effective_at")
    has_keys = (pl.col("row_keys") == "") | (pl.col("row_keys") == pl.col(KEYS))
    is_then = (pl.col("row_at") == pl.col("effective_at")).fill_null(True)
    return holdings.join(rows, on=_POSITION, maintain_order="left_right").filter(has_keys, is_then)


def _unstated(plan: HoldingPlan) -> pl.DataFrame:
    """The zeroed holdings, less those that a filtered row gives as zero."""
    lots = plan.tables[LOTS].pick(pl.col(FILE).is_not_null(), *INSTANT, "luid")
    zeroed, zeroes = only(plan.zeroed(), lots, INSTANT), _left_out(plan, ~_HAS_UNITS & ~IS_SET_ASIDE)
    nameless = zeroes.filter((pl.col("luid") == UNKNOWN_INSTRUMENT).fill_null(True))
    of_nothing = only(lots.filter(pl.col("luid").is_null()), nameless, INSTANT)
    return without(without(zeroed, of_nothing, INSTANT), _with_row(zeroed, zeroes), HOLDING)


def _last_statements(plan: HoldingPlan, zeroed: pl.DataFrame) -> pl.DataFrame | None:
    """What was last Set in these holdings' portfolios, and from which files."""
    if zeroed.is_empty():
        return None
    lots = recent_lots(plan.past, zeroed, pl.col("mode") == "Set", IS_STATEMENT)
    if lots is None:
        return None
    return plan.past.with_files(last_statements(lots, zeroed).filter(IS_STATEMENT, pl.col("units") != 0))


def _from_silent_files(plan: HoldingPlan, last: pl.DataFrame) -> pl.DataFrame:
    """File names change daily, so a file is missed when its source has fewer, and none has any of its holdings."""
    sources = {file.number: file.source for file in plan.entry.files}
    source = pl.col(FILE).replace_strict(sources, default=None, return_dtype=pl.String).alias("source")
    now = plan.mentions().group_by(*PORTFOLIO_KEY, source).agg(files_now=pl.col(FILE).n_unique())
    kept = plan.tables[LOTS].pick(pl.col(FILE).is_not_null(), *INSTANT, "luid").unique().with_columns(is_kept=True)
    rows = last.join(now, on=[*PORTFOLIO_KEY, "source"], how="left").join(kept, on=[*INSTANT, "luid"], how="left")
    has_fewer = pl.col(FILE).n_unique().over(*INSTANT, ENTRY, "source") > pl.col("files_now")
    is_missed = has_fewer & ~pl.col("is_kept").any().over(*INSTANT, ENTRY, FILE)
    return rows.filter(pl.col("files_now").is_null() | is_missed)


def _empty_sources(plan: HoldingPlan) -> list[str]:
    sources, files = plan.ctx.upstream.sources, plan.ctx.input.files
    have_records = {FILE_NUMBERS.step_of(number) for number, file in files.items() if file.records}
    return [source.name for source in sources if source.number not in have_records and len(sources) > 1]
