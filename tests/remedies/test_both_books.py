"""Plans, approval and undo come to the same on a local book and on a tenant."""

import polars as pl
import pytest
from harness import (
    APPLE,
    BP,
    LUIDS,
    NESTLE,
    csv,
    pipeline,
    positions,
    processor,
    read,
    tolerant_holdings,
    tolerant_trades,
    trades,
)

DESK = "Transaction/Ops/Desk"
TRADES = tolerant_trades(cancelWhen="Qty eq 0")
TAGGED = tolerant_trades(propertyMappings=[{"key": DESK, "source": "Account"}])
SET, CAREFUL, ADJUST = (
    tolerant_holdings(currency="USD", **more) for more in ({}, {"maxZeroedPercent": 10}, {"how": "Adjust"})
)
OWN = tolerant_holdings(currency="USD", zeroes="Own")
PRICES = pipeline(
    read(),
    processor(
        "UpsertQuote", scope="Px", instrumentIdType="Isin", instrumentIdSource="Isin", valueSource="Mid", currency="USD"
    ),
)
SECTOR = "Instrument/Ops/Sector"
MASTER = pipeline(
    read(),
    processor(
        "UpsertInstrument",
        identifierMappings=[{"type": "ClientInternal", "source": "Id"}],
        nameSource="Name",
        domesticCurrency="USD",
        defaultInstrumentType="Equity",
        propertyMappings=[{"key": SECTOR, "source": "Sector"}],
    ),
)
WHOLE = {("GROWTH", APPLE): 1, ("GROWTH", BP): 2, ("INCOME", APPLE): 3, ("INCOME", BP): 4}
HALF = {("GROWTH", APPLE): 5, ("INCOME", APPLE): 6}


def statement(held):
    return positions(*((*key, units) for key, units in held.items()))


def prices(*rows):
    return csv("Isin,Mid", *rows)


def counted(run, entity):
    return {kind: count for kind, count in run.report.plan[entity].items() if count}


def other(definition):
    return definition | {"name": "other"}


# Plans


def test_a_dry_run_and_a_real_one_report_the_same_changes_to_transactions(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3)))
    file = trades(("A", 1), ("B", 9), ("C", 0), ("D", 4))
    dry = desk.load(TRADES, file, 3, is_dry=True)
    assert desk.transactions() == {"A": 1, "B": 2, "C": 3}
    real = desk.load(TRADES, file, 3)
    assert counted(real, "transactions") == {"new": 1, "changed": 1, "removed": 1, "unchanged": 1}
    assert (dry.report.plan, dry.report.changes) == (real.report.plan, real.report.changes)
    assert "units from 2 to 9" in "".join(real.report.changes)
    assert desk.transactions() == {"A": 1, "B": 9, "D": 4}


@pytest.mark.parametrize(
    ("definition", "file", "entity"),
    [
        (TAGGED, trades(("A", 1), ("B", 2)), "transactions"),
        (SET, statement(HALF), "holdings"),
        (ADJUST, statement(HALF), "holdings"),
        (PRICES, prices((APPLE, "1.5"), (BP, 2)), "quotes"),
        (MASTER, csv("Id,Name,Sector", "X,Ex,Oil", "Y,Why,"), "instruments"),
    ],
    ids=["transactions", "set", "adjust", "quotes", "instruments"],
)
def test_a_file_that_is_loaded_again_changes_nothing(desk, definition, file, entity):
    assert counted(desk.load(definition, file), entity) == {"new": 2}
    again = desk.load(definition, file)
    assert (counted(again, entity), again.counts, again.report.attention) == ({"unchanged": 2}, {"loaded": 2}, [])
    assert "no change by" in desk.undo(again).messages


# Approval


def test_held_portfolios_are_approved_one_at_a_time_and_only_once(desk):
    desk.load(CAREFUL, statement(WHOLE))
    held = desk.load(CAREFUL, statement(HALF), 3)
    assert (held.counts, desk.positions()) == ({"pending": 2}, WHOLE)
    assert counted(desk.approve(held, portfolio="Fund/INCOME"), "holdings") == {"changed": 1, "removed": 1}
    assert desk.positions() == {("GROWTH", APPLE): 1, ("GROWTH", BP): 2, ("INCOME", APPLE): 6}
    assert desk.approve(held).status == "Completed"
    assert desk.positions() == HALF
    assert "is waiting for approval" in desk.approve(held).messages


@pytest.mark.parametrize(
    "correction", [{("GROWTH", APPLE): 1, ("GROWTH", BP): 2}, {("GROWTH", APPLE): 1, ("GROWTH", BP): 7}]
)
def test_nothing_is_approved_once_the_right_file_has_been_loaded(desk, correction):
    desk.load(CAREFUL, statement(WHOLE))
    held = desk.load(CAREFUL, statement(HALF), 3)
    desk.load(CAREFUL, statement(correction), 3)
    assert "Fund/GROWTH have changed" in desk.approve(held).messages
    assert desk.positions() == WHOLE | correction


def test_an_approved_resend_cancels_what_it_dropped_and_can_be_undone(desk):
    desk.load(TAGGED, trades(("A", 1), ("B", 2), ("C", 3)))
    held = desk.load(TAGGED, trades(("A", 1), ("C", 8), ("D", 4)))
    approval = desk.approve(held)
    assert desk.transactions() == {"A": 1, "C": 8, "D": 4}
    desk.undo(approval)
    assert desk.transactions("units", DESK) == {"A": (1, "GROWTH"), "B": (2, "GROWTH"), "C": (3, "GROWTH")}


def test_a_held_amendment_is_not_approved_over_a_newer_one(desk):
    desk.load(TRADES, trades(("A", 1)))
    held = desk.load(other(TRADES), trades(("A", 2, "GROWTH", BP)), 3)
    desk.load(TRADES, trades(("A", 5)), 3)
    assert desk.approve(held).status == "Errored"
    assert desk.transactions() == {"A": 5}


def test_a_held_price_is_approved(desk):
    desk.load(PRICES, prices((APPLE, 1)))
    held = desk.load(PRICES, prices((APPLE, 100)), 3)
    assert desk.price(APPLE, 3) == 1
    desk.approve(held)
    assert desk.price(APPLE, 3) == 100


def test_a_failed_record_cannot_be_approved(desk):
    failed = desk.load(SET, positions(("GROWTH", APPLE, "x"), ("GROWTH", BP, 1)))
    assert desk.approve(failed).status == "Errored"
    assert desk.positions() == {}


# Undo


def test_undo_restores_transactions_whole_and_can_itself_be_undone(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2)))
    tagging = tolerant_trades(
        cancelWhen="Qty eq 0", propertyMappings=[{"key": DESK, "source": "Qty", "dataType": "Decimal"}]
    )
    wrong = desk.load(tagging, trades(("A", 7), ("B", 0), ("C", 3)), 3)
    after = desk.transactions("units", DESK)
    dry = desk.undo(wrong, is_dry=True)
    assert desk.transactions("units", DESK) == after
    undone = desk.undo(wrong)
    assert dry.report.plan == undone.report.plan
    assert desk.transactions("units", DESK) == {"A": (1, None), "B": (2, None)}
    assert "undone already" in desk.undo(wrong).messages
    desk.undo(undone)
    assert desk.transactions("units", DESK) == after


def test_undo_leaves_and_lists_what_any_hand_has_changed_since(desk):
    wrong = desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3), ("D", 4)))
    desk.load(TRADES, trades(("B", 9), ("D", 4)), 3)
    with desk.book() as book:
        row = book.transactions(pl.DataFrame({"scope": "Fund", "code": "GROWTH", "transaction_id": "C"}))
        list(book.restore_transactions(row.with_columns(pl.col("units") * 2)))
    undone = desk.undo(wrong)
    assert desk.transactions() == {"B": 9, "C": 6, "D": 4}
    assert "left 3 changes" in undone.report.attention[0]


def test_what_was_undone_supersedes_nothing(desk):
    desk.undo(desk.load(TRADES, trades(("A", 9)), 9))
    assert desk.load(TRADES, trades(("A", 1))).counts == {"loaded": 1}


def test_undo_removes_a_new_set_so_that_earlier_days_show_through(desk):
    desk.load(SET, statement(WHOLE))
    undone = desk.undo(desk.load(SET, statement(HALF), 9))
    assert counted(undone, "holdings") == {"new": 2, "changed": 2}
    assert desk.positions() == WHOLE
    desk.load(SET, statement(later := WHOLE | {("GROWTH", APPLE): 8}), 3)
    assert desk.positions() == later


@pytest.mark.parametrize("definition", [SET, ADJUST], ids=["set", "adjust"])
def test_undo_restores_the_adjustment_that_the_instant_had(desk, definition):
    desk.load(SET, statement(WHOLE))
    desk.undo(desk.load(definition, statement(HALF | {("GROWTH", NESTLE): 7})))
    assert desk.positions() == WHOLE


def test_undo_of_a_set_spares_what_another_feed_adjusted_there(desk):
    desk.load(SET, statement(WHOLE))
    wrong = desk.load(SET, statement(HALF), 3)
    desk.load(other(ADJUST), statement(extra := {("GROWTH", NESTLE): 7, ("INCOME", APPLE): 9}), 3)
    desk.undo(wrong)
    assert desk.positions() == WHOLE | extra


def test_undo_leaves_an_instant_that_has_been_set_again(desk):
    wrong = desk.load(SET, statement(HALF))
    desk.load(SET, statement(right := {("GROWTH", APPLE): 5, ("GROWTH", BP): 2}))
    assert "Fund/GROWTH" in desk.undo(wrong).report.attention[0]
    assert desk.positions() == right


def test_undo_of_a_feeds_own_zeroes_revives_nothing_on_the_next_day(desk):
    desk.load(OWN, statement(WHOLE))
    wrong = desk.load(OWN, statement(HALF), 3)
    desk.load(OWN, statement(later := dict.fromkeys(HALF, 8)), 4)
    desk.undo(wrong)
    assert (desk.positions(3), desk.positions()) == (WHOLE, later)


def test_undo_deletes_new_quotes_and_restores_changed_ones(desk):
    desk.load(PRICES, prices((APPLE, 10)))
    desk.undo(desk.load(PRICES, prices((APPLE, 11), (BP, 5))))
    assert (desk.price(APPLE, 2), desk.price(BP, 2)) == (10, None)


def test_undo_restores_an_instrument_and_keeps_those_that_were_created(desk):
    desk.load(MASTER, csv("Id,Name,Sector", "X,Old,"))
    desk.undo(desk.load(MASTER, csv("Id,Name,Sector", "X,New,Oil", "Y,Why,Gas"), 3))
    with desk.book() as book:
        found = book.find_instruments("default", "ClientInternal", pl.Series(["X", "Y"]), [SECTOR])
    assert sorted(found.select("name", SECTOR).rows()) == [("Old", None), ("Why", "Gas")]


# History


def test_history_tells_who_changed_what_from_which_line(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2, "INCOME", BP)))
    desk.undo(desk.load(TRADES, trades(("C", 1), ("A", 7)), 3))
    made, amended, undone = desk.history("A")
    assert (made.change.kind, amended.change.before, amended.change.after) == ("new", {"units": "1"}, {"units": "7"})
    assert (amended.file[-6:], amended.line) == ("in.csv", 3)
    assert (undone.run_kind, undone.user, undone.reason) == ("undo", "ops", "Checked")
    for words in (["Fund/INCOME"], [BP], [LUIDS[BP]], ["INCOME", "B"]):
        assert [event.change.key["transaction_id"] for event in desk.history(*words)] == ["B"]
    assert desk.history("INCOME", "A") == []
