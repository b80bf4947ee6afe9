"""A small book, and short ways to write rows for it."""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl

from airflow_rcf.books.model import MESSAGE
from airflow_rcf.expressions.numbers import NUMBER

ONE, TWO, THREE, PRIVATE = (f"LUID_0000000{n}" for n in range(1, 5))
LINK, SECTOR, STRATEGY = "Portfolio/Acme/Link", "Instrument/Acme/Sector", "Transaction/Acme/Strategy"
MONDAY, TUESDAY, FRIDAY = (datetime(2025, 3, day, tzinfo=UTC) for day in (10, 11, 14))


def _instrument(luid, isin, **more):
    identifiers = {"ClientInternal": f"c{luid[-1]}", "Isin": isin}
    return {
        "luid": luid,
        "name": f"Share {luid[-1]}",
        "type": "Equity",
        "currency": "USD",
        "identifiers": identifiers,
        **more,
    }


SEED = {
    "portfolios": [
        *({"scope": "Acme", "code": code, "properties": {LINK: code.lower()}} for code in "ABC"),
        {"scope": "Other", "code": "A"},
    ],
    "portfolioGroups": [
        {"scope": "Acme", "code": "Pair", "portfolios": [{"scope": "Acme", "code": code} for code in "AB"]},
        {"scope": "Acme", "code": "Empty"},
    ],
    "instruments": [
        _instrument(ONE, "US1", properties={SECTOR: "Tech"}),
        _instrument(TWO, "TWIN"),
        _instrument(THREE, "TWIN"),
        _instrument(PRIVATE, "US1", scope="Private"),
    ],
    "cutLabels": [{"code": "Close", "time": "16:30", "timeZone": "Europe/London"}],
    "transactionTypes": [{"type": "Dividend", "cash": "In"}],
}


def rows(*records):
    """Numbers become the exact decimals that a book is given."""
    columns = {name: [record.get(name) for record in records] for record in records for name in record}
    return pl.DataFrame([_column(name, values) for name, values in columns.items()])


def _column(name, values):
    if any(type(value) in (int, Decimal) for value in values):
        return pl.Series(name, [None if value is None else Decimal(value) for value in values], NUMBER)
    return pl.Series(name, values, pl.String if set(values) == {None} else None)


def trade(id, code="A", **more):
    return {
        "scope": "Acme",
        "code": code,
        "transaction_id": id,
        "type": "Buy",
        "luid": ONE,
        "transaction_date": MONDAY,
        "settlement_date": TUESDAY,
        "units": 1,
        "currency": "USD",
        **more,
    }


def lot(luid, units, code="A", at=MONDAY, **more):
    return {"scope": "Acme", "code": code, "effective_at": at, "luid": luid, "units": units, "currency": "USD", **more}


def quote(id, at, value=None, **more):
    series = {"scope": "Px", "provider": "Client", "price_source": None, "quote_type": "Price", "field": "mid"}
    named = {"instrument_id_type": "Isin", "instrument_id": id, "effective_at": at}
    return series | named | {"value": value, "currency": "USD", **more}


def verdicts(answers, column):
    """Each verdict, and the `column` of the rows that got it."""
    found = defaultdict(list)
    for answer in answers:
        found[answer.verdict] += answer.rows[column].to_list()
    return {verdict: sorted(values, key=str) for verdict, values in found.items() if values}


def messages(answers):
    return " ".join(text for answer in answers if answer.verdict != "accepted" for text in answer.rows[MESSAGE])


def booked(book, *property_keys):
    return book.transactions(book.portfolios("Acme"), property_keys)


def held(book, *columns, code="A", at=FRIDAY):
    found = book.holdings(rows({"scope": "Acme", "code": code, "effective_at": at}))
    return found.select("luid", "units", *columns).rows()
