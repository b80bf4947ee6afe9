"""What really happened on each day. It imports nothing from the product, which is judged against it."""

import random
from datetime import date, timedelta
from decimal import Decimal
from itertools import count
from typing import NamedTuple

FUNDS = ("GROWTH", "INCOME")
_FIRST_DAY, _OPENING_HOLDINGS, _FEWEST_HOLDINGS = date(2024, 1, 1), 14, 12
_DAYS_OPEN_TO_CHANGE = 8


def _isin(number):
    body = f"XS{number:09}"
    digits = "".join(str(int(character, 36)) for character in body)[::-1]
    total = sum(sum(divmod(int(digit) * (2 - at % 2), 10)) for at, digit in enumerate(digits))
    return f"{body}{-total % 10}"


ISINS = [_isin(number) for number in range(1, 37)]
MANDATES = {"GROWTH": ISINS[:20], "INCOME": ISINS[16:]}
"""What each fund may buy."""


class Trade(NamedTuple):
    id: str
    fund: str
    type: str
    isin: str
    at: str
    units: int
    price: Decimal
    status: str = "Live"

    @property
    def movement(self):
        return self.units if self.type == "Buy" else -self.units


class Holding(NamedTuple):
    day: date
    fund: str
    isin: str
    units: int


class Price(NamedTuple):
    isin: str
    price: Decimal


class Day(NamedTuple):
    """The rows of one day's three files."""

    date: date
    trades: list[Trade]
    holdings: list[Holding]
    prices: list[Price]


class World:
    def __init__(self, seed, length):
        self._chance = chance = random.Random(seed)
        self._ids = (f"T{number}" for number in count(1))
        self._live = {}
        self._prices = {isin: Decimal(chance.randint(500, 40_000)) / 100 for isin in ISINS}
        self._opening = {
            (fund, isin): chance.randint(1, 90) * 100
            for fund in FUNDS
            for isin in chance.sample(MANDATES[fund], _OPENING_HOLDINGS)
        }
        dates = (_FIRST_DAY + timedelta(days) for days in count())
        weekdays = (day for day in dates if day.weekday() < 5)
        self.days = [self._live_through(next(weekdays)) for _ in range(length)]

    def trades(self, today):
        """Those that stand once the day of this number is over, by fund and id."""
        last = {(row.fund, row.id): row for day in self.days[: today + 1] for row in day.trades}
        return {key: row for key, row in last.items() if row.status == "Live"}

    def truth(self, feed, today):
        """What the book should have from one feed once the day of this number is over."""
        days = self.days[: today + 1]
        if feed == "trades":
            return self.trades(today)
        if feed == "prices":
            return {(day.date, row.isin): row.price for day in days for row in day.prices}
        # A statement is right or wrong as a whole.
        return {
            (day.date, fund): {row.isin: row.units for row in day.holdings if row.fund == fund}
            for day in days
            for fund in FUNDS
        }

    def _live_through(self, day):
        self._move_prices()
        rows = self._second_thoughts(day)
        for _ in range(self._chance.randint(4, 8)):
            rows.append(trade := self._deal(day))
            self._live[trade.id] = trade
        holdings = [Holding(day, *key, units) for key, units in sorted(self._positions().items())]
        return Day(day, rows, holdings, [Price(*pair) for pair in self._prices.items()])

    def _move_prices(self):
        """About 2% a day, and now and then a profit warning or a bid."""
        for isin, price in self._prices.items():
            move = self._chance.uniform(-0.4, 0.6) if self._chance.random() < 0.005 else self._chance.gauss(0, 0.02)
            self._prices[isin] = max(round(price * Decimal(1 + move), 2), Decimal(1))

    def _second_thoughts(self, day):
        """Amendments and cancels of recent trades."""
        since, rows = str(day - timedelta(_DAYS_OPEN_TO_CHANGE)), []
        recent = [trade for trade in self._live.values() if trade.at >= since]
        for trade in self._chance.sample(recent, min(len(recent), self._chance.randint(0, 3))):
            match self._chance.choice(["units", "price", "cancel"]):
                case "units":
                    self._live[trade.id] = row = trade._replace(units=trade.units + self._chance.randint(1, 50))
                case "price":
                    self._live[trade.id] = row = trade._replace(price=trade.price + Decimal("0.01"))
                case "cancel":
                    row = self._live.pop(trade.id)._replace(status="Cancelled")
            rows.append(row)
        return rows

    def _deal(self, day):
        """It opens a position, closes one, or trims or adds to one."""
        chance = self._chance
        fund = chance.choice(FUNDS)
        held = {isin: units for (owner, isin), units in self._positions().items() if owner == fund}
        unheld = [isin for isin in MANDATES[fund] if isin not in held]
        isin = chance.choice(unheld if len(held) < _FEWEST_HOLDINGS else MANDATES[fund])
        movement = chance.randint(1, 20) * 10
        if isin in held and len(held) > _FEWEST_HOLDINGS:
            movement = chance.choice([movement, -min(movement, held[isin]), -held[isin]])
        at = f"{day}T{chance.randint(8, 16):02}:{chance.randrange(60):02}:00"
        type = "Buy" if movement > 0 else "Sell"
        return Trade(next(self._ids), fund, type, isin, at, abs(movement), self._prices[isin])

    def _positions(self):
        held = dict(self._opening)
        for trade in self._live.values():
            held[trade.fund, trade.isin] = held.get((trade.fund, trade.isin), 0) + trade.movement
        return {key: units for key, units in held.items() if units}
