"""What goes wrong. Each mishap says which feeds it befalls, and the worst verdict that the product may earn by it."""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

from year.feeds import FEEDS, text_of
from year.turn import Verdict
from year.world import FUNDS, MANDATES, Holding

RIGHT, STOPPED, NOTICED, SILENT = Verdict
LONGEST_OUTAGE = 4
MISHAPS = []


class Mishap(NamedTuple):
    feed: str
    befall: Callable
    worst: Verdict

    @property
    def name(self):
        return f"{self.feed}: {self.befall.__name__.replace('_', ' ')}"

    @property
    def is_counted(self):
        """The others are beyond the rules. They are tried all the same, for the remedy must still work."""
        return self.worst <= STOPPED


def mishap(every_feed=None, **worst):
    def register(befall):
        feeds = worst or dict.fromkeys(FEEDS, every_feed)
        MISHAPS.extend(Mishap(feed, befall, verdict) for feed, verdict in feeds.items())
        return befall

    return register


def _with_one(turn, change, among=None):
    """Today's rows, with one of them changed."""
    chosen = turn.chance.choice(among or turn.rows)
    return [change(row) if row == chosen else row for row in turn.rows]


def _new_trades(turn):
    return [row for row in turn.rows if row.at.startswith(str(turn.date))]


def _with_a_wrong_figure(turn):
    if turn.feed == "prices":
        return _with_one(turn, lambda row: row._replace(price=row.price + Decimal("0.5")))
    among = _new_trades(turn) if turn.feed == "trades" else None
    return _with_one(turn, lambda row: row._replace(units=row.units * 2), among)


def _an_earlier_day(turn):
    return turn.chance.randrange(max(turn.today - 6, 0), turn.today)


def _an_earlier_trade(turn):
    """A recent one that today's file does not mention."""
    mentioned = {row.id for row in turn.rows}
    return turn.chance.choice([row for row in turn.world.trades(turn.today).values() if row.id not in mentioned][-30:])


def _other(fund):
    return FUNDS[1 - FUNDS.index(fund)]


# Halved


@mishap(trades=STOPPED, prices=SILENT)
def cut_in_half(turn):
    lines = turn.text(turn.rows).splitlines(keepends=True)
    turn.load("".join(lines[: len(lines) // 2 + 1]))


@mishap(holdings=STOPPED)
def half_of_each_fund(turn):
    turn.load(turn.rows[::2])


@mishap(holdings=STOPPED)
def a_fund_left_out(turn):
    fund = turn.chance.choice(FUNDS)
    turn.load([row for row in turn.rows if row.fund != fund])


@mishap(holdings=SILENT)
def cut_at_any_line(turn):
    """Fewer than five holdings gone from a fund look like a day's sales."""
    turn.load(turn.rows[: turn.chance.randrange(1, len(turn.rows))])


@mishap(SILENT)
def one_row_left_out(turn):
    gone = turn.chance.choice(turn.rows)
    turn.load([row for row in turn.rows if row != gone])


@mishap(SILENT)
def a_header_and_no_rows(turn):
    turn.load([])


# Doubled


@mishap(trades=RIGHT, holdings=STOPPED, prices=RIGHT)
def every_row_twice(turn):
    turn.load(turn.rows * 2)


@mishap(trades=RIGHT)
def the_file_under_two_names(turn):
    turn.receive(turn.rows)
    turn.receive(turn.rows, f"{turn.date} (1)")
    turn.run()


@mishap(holdings=SILENT)
def one_row_twice(turn):
    turn.load([*turn.rows, turn.chance.choice(turn.rows)])


@mishap(trades=STOPPED, prices=STOPPED)
def two_rows_that_disagree(turn):
    turn.load(list(dict.fromkeys([*turn.rows, *_with_a_wrong_figure(turn)])))


# Stale


@mishap(trades=SILENT, holdings=STOPPED, prices=NOTICED)
def an_old_file_as_todays(turn):
    turn.load(turn.rows_of(_an_earlier_day(turn)))


@mishap(trades=STOPPED)
def an_old_file_beside_todays(turn):
    files = [(turn.rows, None), (turn.rows_of(_an_earlier_day(turn)), f"{turn.date} again")]
    for rows, name in turn.chance.sample(files, 2):
        turn.receive(rows, name)
    turn.run()


@mishap(trades=SILENT, holdings=STOPPED, prices=STOPPED)
def no_file(turn):
    turn.run()


# Resent


@mishap(RIGHT)
def resent_unchanged(turn):
    turn.load_earlier_today(turn.rows)
    turn.load(turn.rows)


@mishap(RIGHT)
def resent_with_a_correction(turn):
    turn.load_earlier_today(_with_a_wrong_figure(turn))
    turn.load(turn.rows)


@mishap(trades=STOPPED)
def resent_without_a_false_trade(turn):
    turn.load_earlier_today([*turn.rows, turn.rows[-1]._replace(id=f"FALSE{turn.today}")])
    turn.load(turn.rows)


@mishap(holdings=STOPPED)
def resent_without_false_holdings(turn):
    fund = turn.chance.choice(FUNDS)
    foreign = [isin for isin in MANDATES[_other(fund)] if isin not in MANDATES[fund]]
    false = [Holding(turn.date, fund, isin, 100) for isin in foreign[: turn.chance.randint(1, 9)]]
    turn.load_earlier_today([*turn.rows, *false])
    turn.load(turn.rows)


@mishap(RIGHT)
def resent_in_part(turn):
    turn.load_earlier_today(turn.rows)
    turn.load(turn.rows[::2] if turn.feed == "holdings" else turn.rows[:-1])


@mishap(RIGHT)
def the_faulty_version_again(turn):
    turn.load_earlier_today(faulty := _with_a_wrong_figure(turn))
    turn.load_earlier_today(turn.rows)
    turn.load(faulty)


# Misdated


@mishap(STOPPED)
def run_for_a_date_far_ahead(turn):
    turn.receive(turn.rows)
    turn.run(turn.date.replace(year=turn.date.year + 400))


@mishap(trades=STOPPED, holdings=STOPPED, prices=SILENT)
def run_for_an_earlier_date(turn):
    earlier = turn.world.days[_an_earlier_day(turn)].date
    turn.receive(turn.rows, turn.date if turn.feed == "trades" else earlier)
    turn.run(earlier)


@mishap(trades=STOPPED)
def a_trade_in_the_wrong_century(turn):
    turn.load(_with_one(turn, lambda row: row._replace(at=f"24{row.at[2:]}"), _new_trades(turn)))


@mishap(holdings=STOPPED)
def one_row_with_an_earlier_date(turn):
    turn.load(_with_one(turn, lambda row: row._replace(day=turn.world.days[_an_earlier_day(turn)].date)))


@mishap(holdings=SILENT)
def every_row_with_yesterdays_date(turn):
    turn.load([row._replace(day=turn.world.days[turn.today - 1].date) for row in turn.rows])


# Misrouted


@mishap(STOPPED)
def another_feeds_file(turn):
    other = turn.chance.choice([feed for feed in FEEDS if feed != turn.feed])
    turn.load(text_of(other, getattr(turn.world.days[turn.today], other)))


@mishap(trades=STOPPED, holdings=STOPPED)
def another_clients_file(turn):
    turn.load([row._replace(fund=f"THEIR-{row.fund}") for row in turn.rows])


@mishap(holdings=STOPPED)
def the_funds_swapped(turn):
    turn.load([row._replace(fund=_other(row.fund)) for row in turn.rows])


@mishap(holdings=STOPPED)
def a_holding_under_an_unknown_account(turn):
    turn.load(_with_one(turn, lambda row: row._replace(fund=f"{row.fund}2")))


@mishap(holdings=STOPPED)
def a_second_feed_sets_part_of_a_fund(turn):
    fund = turn.chance.choice(FUNDS)
    turn.load_earlier_today(turn.rows)
    turn.receive([row for row in turn.rows if row.fund == fund][:-1])
    turn.run(dataflow="other-holdings")


@mishap(trades=STOPPED)
def an_earlier_trade_in_the_wrong_fund(turn):
    trade = _an_earlier_trade(turn)
    turn.load([*turn.rows, trade._replace(fund=_other(trade.fund))])


@mishap(trades=STOPPED)
def a_cancel_in_the_wrong_fund(turn):
    cancels = [row for row in turn.rows if row.status == "Cancelled"]
    turn.has_happened = bool(cancels)
    turn.load(_with_one(turn, lambda row: row._replace(fund=_other(row.fund)), cancels) if cancels else turn.rows)


@mishap(trades=STOPPED)
def an_id_used_again(turn):
    old = _an_earlier_trade(turn)
    isin = turn.chance.choice([isin for isin in MANDATES[old.fund] if isin != old.isin])
    turn.load([*turn.rows, turn.rows[-1]._replace(id=old.id, fund=old.fund, isin=isin)])


@mishap(trades=SILENT)
def a_new_trade_in_the_wrong_fund(turn):
    turn.load(_with_one(turn, lambda row: row._replace(fund=_other(row.fund)), _new_trades(turn)))


# Out of order


@mishap(RIGHT)
def a_backfill_in_any_order(turn):
    turn.last_day = turn.today + turn.chance.randrange(1, LONGEST_OUTAGE)
    days = range(turn.today, turn.last_day + 1)
    for day in turn.chance.sample(days, len(days)):
        date = turn.world.days[day].date
        turn.receive(turn.rows_of(day), date)
        turn.run(date, is_backfill=True)


@mishap(RIGHT)
def an_old_date_run_again(turn):
    turn.load_earlier_today(turn.rows)
    day = _an_earlier_day(turn)
    turn.receive(turn.rows_of(day), date := turn.world.days[day].date)
    turn.run(date)


# Wrong values


@mishap(prices=STOPPED)
def a_price_in_the_wrong_unit(turn):
    factor = turn.chance.choice([Decimal(100), Decimal("0.01")])
    turn.load(_with_one(turn, lambda row: row._replace(price=row.price * factor)))


@mishap(prices=STOPPED)
def every_price_in_pence(turn):
    turn.load([row._replace(price=row.price * 100) for row in turn.rows])


@mishap(prices=STOPPED)
def a_price_of_zero(turn):
    turn.load(_with_one(turn, lambda row: row._replace(price=0)))


@mishap(trades=STOPPED)
def an_earlier_trade_without_its_price(turn):
    turn.load([*turn.rows, _an_earlier_trade(turn)._replace(price="")])


@mishap(SILENT)
def a_plausible_wrong_figure(turn):
    turn.load(_with_a_wrong_figure(turn))


# The machine


def _suffer(turn, fault):
    turn.receive(turn.rows)
    ran, turn.has_happened, retry = turn.desk.launch_into(fault, turn.feed, turn.date, turn.chance)
    turn.runs.append(ran)
    # Either Airflow retries the task, or someone starts a new run.
    turn.retry = turn.chance.choice([retry, None])


@mishap(STOPPED)
def killed(turn):
    _suffer(turn, "kill")


@mishap(STOPPED)
def a_full_disk(turn):
    _suffer(turn, "full")
