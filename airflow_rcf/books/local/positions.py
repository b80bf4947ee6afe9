"""The local book's positions: what Set and Adjust last stated, moved by the transactions that came later."""

from collections.abc import Sequence
from decimal import Decimal, localcontext

import polars as pl

from airflow_rcf.books.limits import CURRENCY_PREFIX
from airflow_rcf.books.local import holdings
from airflow_rcf.books.local.database import Session
from airflow_rcf.books.local.properties import as_object, unpacked
from airflow_rcf.books.model import INSTANT_KEY
from airflow_rcf.books.rows import PORTFOLIO_NAME
from airflow_rcf.expressions.numbers import NUMBER

_TYPES = """
    FROM transaction_types UNION ALL
    FROM (VALUES ('Buy', 1, -1), ('Sell', -1, 1), ('StockIn', 1, 0), ('StockOut', -1, 0), ('FundsIn', 1, 0),
        ('FundsOut', -1, 0)) built_in(type, units_sign, cash_sign) ANTI JOIN transaction_types USING (type)"""
"""Which way each type moves its instrument's units, and cash by its amount. A seed's types come before LUSID's."""
_INSTRUMENT = ("scope", "code", "instant", "luid", "sub_holding_keys")
_POSITION = (*_INSTRUMENT, "currency")
_IS_CASH = pl.col("luid").str.starts_with(CURRENCY_PREFIX)


def read(book: Session, instants: pl.DataFrame, property_keys: Sequence[str]) -> pl.DataFrame:
    found = at(book, holdings.ASKED, instants=instants.select(INSTANT_KEY))
    return holdings.shown(found, ("units", "cost", "portfolio_cost"), property_keys)


def at(book: Session, asked: str, **frames: pl.DataFrame) -> pl.DataFrame:
    """The positions of each `scope` and `code` that the SQL `asked` gives, at its `instant`."""
    stated = book.run(
        f"""SELECT scope, code, instant, luid, sub_holding_keys, held_in AS currency, effective_at AS stated_at,
            sum(units) AS units, coalesce(sum(cost), 0) AS cost, sum(portfolio_cost) AS portfolio_cost,
            max(properties) AS properties
        FROM ({holdings.latest_lots(asked)}) GROUP BY ALL""",
        **frames,
    )
    trades = book.run(
        f"""SELECT scope, code, instant, luid, currency, transaction_date, transaction_id, properties,
            units, coalesce(amount, 0) AS amount, units_sign, cash_sign
        FROM transactions JOIN ({_TYPES}) USING (type) JOIN ({holdings.last_set(asked)}) USING (scope, code)
        WHERE transaction_date > set_at AND transaction_date <= instant""",
        **frames,
    )
    held = _moved(stated, _movements(_with_keys(book, trades))) if trades.height else stated
    return held.filter(pl.col("units") != 0).sort(_POSITION)


def _with_keys(book: Session, trades: pl.DataFrame) -> pl.DataFrame:
    """A property is a sub-holding key of the portfolios that have ever had a lot with it."""
    used = book.run(
        """SELECT unnest(json_keys(sub_holding_keys)) AS key, portfolio
        FROM (SELECT DISTINCT sub_holding_keys, scope || '/' || code AS portfolio FROM lots)"""
    )
    portfolios = dict(used.unique().group_by("key").agg("portfolio").iter_rows())
    values = [one for one in unpacked(trades["properties"]) if one.name in portfolios] if portfolios else []
    trades = trades.with_columns(
        pl.when(PORTFOLIO_NAME.is_in(portfolios[one.name])).then(one).alias(one.name) for one in values
    )
    return trades.with_columns(sub_holding_keys=as_object(trades, [one.name for one in values]))


def _movements(trades: pl.DataFrame) -> pl.DataFrame:
    """Up to two for each transaction, each with signed `units` and `cost`. Cash costs what it is worth."""

    def side(sign: str, luid: pl.Expr, units: str) -> pl.DataFrame:
        size, cost = (pl.when(pl.col(sign) > 0).then(name).otherwise(-pl.col(name)) for name in (units, "amount"))
        moving = trades.filter(pl.col(sign) != 0).with_columns(luid=luid)
        return moving.select(
            *_INSTRUMENT,
            "transaction_date",
            "transaction_id",
            currency=pl.when(_IS_CASH).then(pl.col("luid").str.strip_prefix(CURRENCY_PREFIX)).otherwise("currency"),
            units=size,
            cost=pl.when(_IS_CASH).then(size).otherwise(cost),
        )

    cash = CURRENCY_PREFIX + pl.col("currency")
    return pl.concat([side("units_sign", pl.col("luid"), "units"), side("cash_sign", cash, "amount")])


def _moved(stated: pl.DataFrame, movements: pl.DataFrame) -> pl.DataFrame:
    """The book knows no portfolio's currency, so a position that has moved has no `portfolio_cost`."""
    traded_in = movements.group_by(_INSTRUMENT).agg(traded_in=pl.col("currency").min())
    stated = stated.join(traded_in, on=_INSTRUMENT, how="left").with_columns(pl.coalesce("currency", "traded_in"))
    movements = movements.join(stated.select(*_POSITION, "stated_at"), on=_POSITION, how="left")
    later = movements.filter((pl.col("transaction_date") > pl.col("stated_at")).fill_null(True))
    units = pl.col("units")
    # Within an instant purchases come first, so that a day's sale of what it bought is not taken for a short one.
    steps = pl.concat([stated, later], how="diagonal").sort("transaction_date", units < 0, "transaction_id")
    held = steps.group_by(_POSITION).agg(
        pl.col("units", "cost").sum(),
        pl.col("properties").first().fill_null("{}"),
        portfolio_cost=pl.when(pl.col("transaction_id").count() == 0).then(pl.col("portfolio_cost").first()),
        is_reduced=(units > 0).any() & (units < 0).any(),
        each_units=units,
        each_cost="cost",
    )
    is_reduced = pl.col("is_reduced") & ~_IS_CASH
    reduced = held.filter(is_reduced)
    costs = pl.Series(map(_average_cost, reduced["each_units"], reduced["each_cost"]), dtype=NUMBER)
    return pl.concat([held.filter(~is_reduced), reduced.with_columns(cost=costs)])


def _average_cost(each_units: pl.Series, each_cost: pl.Series) -> Decimal:
    """A reduction takes its share of the cost, to the cent, whatever it fetched. This is LUSID's default method."""
    held = cost = Decimal(0)
    with localcontext(prec=80):
        for units, amount in zip(each_units.to_list(), each_cost.to_list(), strict=True):
            if held * units >= 0:
                cost += amount
            elif abs(units) < abs(held):
                cost += round(cost * units / held, 2)
            else:
                cost = round(amount * (held + units) / units, 2)
            held += units
    return cost
