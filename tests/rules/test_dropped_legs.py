"""The legs of one row stand and fall together, from one day to the next."""

import pytest
from harness import processor
from rules.desk import VOID, Desk, assert_held, assert_quiet, blotter, each, trade, trades_feed

FEED = trades_feed(
    processor(
        "MapTransform",
        recordExpansions=[{"condition": "Price gt 10", "tagField": "Leg", "emit": ["", "fee"]}],
        valueSources=[{"name": "LegRef", "expression": "concat(Ref, Leg)"}],
    ),
    transactionIdSource="LegRef",
)
WITH_FEES = blotter(trade("T", price=11), trade("U", price=11))


@pytest.mark.parametrize("send", [Desk.deliver, Desk.add], ids=["alone", "beside the original"])
@pytest.mark.parametrize(("row", "left"), [(trade("T", 2), {"T": 2}), (trade("T", VOID), {})], ids=["amend", "cancel"])
def test_a_leg_that_a_row_no_longer_has_is_cancelled(desk, send, row, left):
    desk.deliver(FEED, 2, WITH_FEES)
    assert_quiet(send(desk, FEED, 3, blotter(row)))
    assert desk.booked() == left | each(["U", "Ufee"])
    assert_quiet(desk.add(FEED, 4, blotter("V")))
    assert desk.booked() == left | each(["U", "Ufee", "V"])


def test_a_row_with_the_id_of_a_later_leg_is_about_that_leg_alone(desk):
    desk.deliver(FEED, 2, WITH_FEES)
    assert_quiet(desk.deliver(FEED, 3, blotter(trade("Tfee", 2))))
    assert desk.booked() == each(["T", "U", "Ufee"]) | {"Tfee": 2}


def test_an_amendment_that_is_held_keeps_its_legs(desk):
    desk.deliver(FEED, 2, WITH_FEES)
    assert_held(desk.deliver(FEED, 3, blotter(trade("T", 2, id="B", day=3))), "used again")
    assert desk.booked() == each(["T", "Tfee", "U", "Ufee"])


def test_a_backfill_does_not_bring_a_dropped_leg(desk):
    desk.deliver(FEED, 3, blotter(trade("T", 2)))
    desk.deliver(FEED, 2, WITH_FEES)
    assert desk.booked() == {"T": 2} | each(["U", "Ufee"])
