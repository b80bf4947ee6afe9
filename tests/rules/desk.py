"""Daily deliveries to a book with the funds G and I, and an instrument for each letter. Days are in March 2026."""

from string import ascii_uppercase

from harness import (
    Workspace,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    processor,
    read,
)

SEED = {
    "portfolios": [{"scope": "Fund", "code": code} for code in "GI"],
    "instruments": [
        {"luid": f"LUID_0000000{id}", "name": f"{id} plc", "identifiers": {"ClientInternal": id}}
        for id in ascii_uppercase
    ],
}
FIND = find_instruments(identifierType="ClientInternal", identifierSource="Id")
VOID = "void"


def march(day, time=""):
    return f"2026-03-{day:02}" + (f"T{time}:00Z" if time else "")


def feed(sink, *middle, name="feed", **details):
    return pipeline(read("/*.csv"), *middle, find_portfolios(), FIND, sink, maxErrors=99, **details) | {"name": name}


def holdings_feed(*middle, how="Set", name="feed", **config):
    return feed(load_holdings(how, effectiveAtSource="Day", **config), *middle, name=name)


def trades_feed(*middle, name="feed", **config):
    sink = load_trades(**{"priceSource": "Price", "cancelWhen": f"Qty eq '{VOID}'"} | config)
    return feed(sink, *middle, name=name)


def prices_feed(name="feed", **config):
    series = {"scope": "Px", "instrumentIdType": "ClientInternal", "instrumentIdSource": "Id"}
    sink = processor("UpsertQuote", **series | {"valueSource": "Mid", "effectiveAtSource": "Day"} | config)
    return pipeline(read("/*.csv"), sink, maxErrors=99) | {"name": name}


def names_feed():
    mappings = [{"type": "ClientInternal", "source": "Id"}]
    return pipeline(read("/*.csv"), processor("UpsertInstrument", identifierMappings=mappings, nameSource="Name"))


def lots(ids, units=1, fund="G"):
    return [(fund, id, units) for id in ids]


def statement(day, *groups):
    return csv("Account,Id,Qty,Day", *((*row, march(day)) for rows in groups for row in rows))


def statements(by_day):
    return csv("Account,Id,Qty,Day", *((*row, march(day)) for day, rows in by_day.items() for row in rows))


def trade(ref, units=1, fund="G", id="A", day=2, time="", price=10):
    return ref, units, fund, id, march(day, time), price


def blotter(*rows):
    """A text stands for a plain trade for each of its letters."""
    rows = [one for row in rows for one in (map(trade, row) if isinstance(row, str) else [row])]
    return csv("Ref,Qty,Account,Id,Day,Price", *rows)


def prices(*rows):
    """From (day, price), or (day, price, id)."""
    return csv("Day,Mid,Id", *((march(day), price, *(id or "A")) for day, price, *id in rows))


class Desk(Workspace):
    def deliver(self, feed, day, *files, **options):
        """Run a day on these files alone."""
        for path in self.drive.iterdir():
            path.unlink()
        return self.add(feed, day, *files, **options)

    def add(self, feed, day, *files, **options):
        """Run a day on these files, and on those that are still there."""
        named = {f"file{next(self._ticks):03}.csv": text for text in files}
        return self.run(feed, named, run_date=march(day), **options)

    def define(self, definition, name=None):
        return super().define(definition, f"{definition['name']}.json")

    def held(self, fund="G"):
        return {row["luid"][-1]: row["units"] for row in self.table("holdings") if row["code"] == fund and row["units"]}

    def booked(self, fund="G"):
        return {row["transactionId"]: row["units"] for row in self.table("transactions") if row["code"] == fund}

    def priced(self, id="A"):
        quotes = (row for row in self.table("quotes") if row["instrumentId"] == id)
        return {int(row["effectiveAt"][8:10]): row["value"] for row in quotes}


def each(ids, units=1):
    return dict.fromkeys(ids, units)


def assert_quiet(run):
    assert (run.status, run.report.attention, run.report.held) == ("Completed", [], {}), run.messages


def assert_held(run, *phrases):
    assert (run.status, bool(run.report.held)) == ("Errored", True), run.messages
    for phrase in phrases:
        assert phrase in run.messages


def assert_told(run, phrase):
    assert (run.status, run.report.held) == ("Completed", {}), run.messages
    assert phrase in "\n".join(run.report.attention)
