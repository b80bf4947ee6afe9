"""The three feeds: their files, their definitions, and what the book has from each. Every rule is at its default."""

import duckdb
from harness import csv, find_instruments, find_portfolios, load_holdings, pipeline, processor, read
from year.world import FUNDS, ISINS, Trade

FEEDS = ("trades", "holdings", "prices")
SEED = {
    "portfolios": [{"scope": "Fund", "code": code} for code in FUNDS],
    "instruments": [{"name": isin, "identifiers": {"Isin": isin, "ClientInternal": isin}} for isin in ISINS],
}
_HEADERS = {
    "trades": "Ref,Account,Type,Isin,At,Qty,Price,Status",
    "holdings": "Day,Account,Isin,Qty",
    "prices": "Isin,Mid",
}
_DATE = "{{COBDATE:yyyy-MM-dd}}"
_STEPS = {
    "trades": [
        # It reads all that is in the folder, where files linger for some days.
        read(
            "/trades/*.csv", footerRows=1, controlTotals={"recordCount": {"part": "Trailer", "pattern": r"^END,(\d+)"}}
        ),
        find_portfolios(),
        find_instruments(),
        processor(
            "UpsertTransaction",
            transactionIdSource="Ref",
            transactionTypeSource="Type",
            transactionDateSource="At",
            unitsSource="Qty",
            transactionPriceSource="Price",
            totalConsiderationCurrency="USD",
            cancelWhen="Status eq 'Cancelled'",
        ),
    ],
    "holdings": [
        read(f"/holdings/{_DATE}.csv"),
        find_portfolios(),
        find_instruments(),
        load_holdings(effectiveAtSource="Day", statedAt="Close", currency="USD"),
    ],
    "prices": [
        read(f"/prices/{_DATE}.csv"),
        processor(
            "UpsertQuote",
            scope="Prices",
            instrumentIdType="Isin",
            instrumentIdSource="Isin",
            valueSource="Mid",
            currency="USD",
        ),
    ],
}


def definition(feed, name):
    return pipeline(*_STEPS[feed]) | {"name": name}


def text_of(feed, rows):
    """Only a file of trades ends with a count of its rows."""
    return csv(_HEADERS[feed], *rows, *([f"END,{len(rows)}"] if feed == "trades" else []))


def read_book(folder):
    """What the book has from each feed, in the truth's shape. It is read with SQL, and not through the product."""
    with duckdb.connect(folder / "book.duckdb", read_only=True) as book:

        def rows(sql):
            isins = "WITH isins AS (SELECT luid, value AS isin FROM identifiers WHERE type = 'Isin')"
            return book.execute(f"{isins} {sql}").fetchall()

        trades = rows(
            """SELECT transaction_id, code, type, isin, strftime(transaction_date, '%Y-%m-%dT%H:%M:%S'), units, price
            FROM transactions LEFT JOIN isins USING (luid)"""
        )
        prices = rows("SELECT effective_at::DATE, instrument_id, value FROM quotes")
        statements = {key: {} for key in rows("SELECT effective_at::DATE, code FROM holding_sets")}
        lots = rows(
            "SELECT effective_at::DATE, code, isin, sum(units) FROM lots LEFT JOIN isins USING (luid) GROUP BY ALL"
        )
    for day, fund, isin, units in lots:
        statements.setdefault((day, fund), {})[isin] = units
    found = {
        "trades": {(trade.fund, trade.id): trade for trade in (Trade(*row) for row in trades)},
        "holdings": statements,
        "prices": {(day, isin): price for day, isin, price in prices},
    }
    assert (len(found["trades"]), len(found["prices"])) == (len(trades), len(prices)), "The book has a key twice."
    return found
