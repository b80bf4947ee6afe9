"""A date that is far from today is a slip of the keyboard."""

from datetime import UTC, datetime, timedelta

import pytest
from harness import csv
from rules.desk import holdings_feed, prices_feed, trades_feed


@pytest.mark.parametrize("feed", [trades_feed(), holdings_feed(how="Adjust"), prices_feed()], ids=["T", "H", "Q"])
def test_a_date_before_1900_or_over_a_week_away_fails_even_when_forced(desk, feed):
    today = datetime.now(UTC).date()
    days = ["1899-12-31", "1900-01-01", today + timedelta(7), today + timedelta(9)]
    rows = ((id, id, day, "G", 1, 1, 1) for id, day in zip("ABCD", days, strict=True))
    run = desk.deliver(feed, 2, csv("Ref,Id,Day,Account,Qty,Price,Mid", *rows), force=True)
    assert (run.counts, sorted(run.failures)) == ({"loaded": 2, "failed": 2}, [2, 5])
    assert "before 1900 or more than a week after today" in run.failures[5]
