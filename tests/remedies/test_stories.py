"""Days on which several things happen at once: files that linger, resends, clears, approvals and undos."""

import pytest
from harness import (
    APPLE,
    BP,
    NESTLE,
    csv,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    tolerant_holdings,
    tolerant_trades,
    trades,
)

GROWTH, INCOME = "GROWTH", "INCOME"
ALL = read("/in*.csv")
TRADES = tolerant_trades(cancelWhen="Qty eq 0")
FEES = processor(
    "MapTransform",
    recordExpansions=[{"when": "Fee gt 0", "tagField": "_Leg", "emit": ["Main", "Fee"]}],
    valueSources=[{"name": "LegId", "expression": "if(_Leg eq 'Fee') then concat(Ref, '-FEE') else Ref"}],
)


def lingering(**config):
    return tolerant_trades(source=ALL, cancelWhen="Qty eq 0", **config)


def own(**config):
    return tolerant_holdings(currency="USD", zeroes="Own", **config)


def legs(source):
    return tolerant_trades(FEES, source=source, transactionIdSource="LegId", cancelWhen="Qty eq 0")


def other(definition):
    return definition | {"name": "other"}


def held(**units):
    isins = {"apple": APPLE, "bp": BP, "nestle": NESTLE}
    return positions(*((GROWTH, isins[name], count) for name, count in units.items()))


def with_fees(row):
    return csv("Ref,Qty,Fee,Account,Isin,Day", (*row, GROWTH, APPLE, "2026-03-02"))


def green(run):
    return run.status == "Completed" and not run.report.attention


def test_the_day_after_a_resend_whose_files_linger_is_quiet(desk):
    feed = lingering(onResend="Cancel")
    desk.load(feed, {"in2a.csv": trades(("A", 1), ("B", 2), ("C", 3)), "in2b.csv": trades(("A", 1), ("C", 4))})
    run = desk.load(feed, {"in3.csv": trades(("X", 1))}, 3)
    assert green(run)
    assert desk.transactions() == {"A": 1, "C": 4, "X": 1}


def test_holdings_that_equal_the_positions_can_be_held(desk):
    desk.load(tolerant_holdings(currency="USD"), held(apple=1))
    desk.load(other(TRADES), trades(("T", 5)).replace("2026-03-02", "2026-03-03T10:00:00Z"), 3)
    assert desk.load(tolerant_holdings(currency="USD"), held(apple=1), 3).counts == {"pending": 1}


@pytest.mark.parametrize("config", [{}, {"idsUniqueIn": "Dataflow"}], ids=["default", "Dataflow"])
def test_a_trade_moves_although_yesterdays_file_lingers(desk, config):
    desk.load(lingering(**config), {"in2.csv": trades(("T", 1))})
    desk.load(lingering(**config), {"in3.csv": trades(("T", 1, INCOME, APPLE))}, 3)
    assert desk.booked() == [(INCOME if config else GROWTH, "T", 1)]


def test_an_undone_file_is_not_loaded_again_while_it_lingers(desk):
    desk.undo(desk.load(lingering(), {"in2.csv": trades(("WRONG", 1))}))
    desk.load(lingering(), {"in3.csv": trades(("X", 1))}, 3)
    assert desk.transactions() == {"X": 1}


def test_a_held_resend_stays_out_while_it_lingers(desk):
    desk.load(lingering(), {"in2a.csv": trades(("A", 1), ("B", 2), ("C", 3))})
    assert not green(desk.load(lingering(), {"in2b.csv": trades(("A", 1), ("C", 4))}))
    desk.load(lingering(), {"in3.csv": trades(("X", 1))}, 3)
    assert desk.transactions() == {"A": 1, "B": 2, "C": 3, "X": 1}


def test_approval_does_not_revive_what_a_later_date_cancelled(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3)))
    waiting = desk.load(TRADES, trades(("A", 1), ("C", 3), ("D", 4)))
    desk.load(TRADES, trades(("D", 0)), 3)
    desk.approve(waiting)
    assert "D" not in desk.transactions()


def test_approval_does_not_cancel_what_a_newer_resend_restated(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3)))
    waiting = desk.load(TRADES, trades(("A", 1), ("C", 3)))
    desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3), ("D", 4)))
    desk.approve(waiting)
    assert "B" in desk.transactions()


def test_own_zeroes_are_not_approved_after_the_next_day(desk):
    feed = own(maxZeroedPercent=10)
    desk.load(feed, held(apple=1, bp=2))
    waiting = desk.load(feed, held(apple=1, nestle=5), 3)
    desk.load(feed, held(apple=1, bp=3), 4)
    desk.approve(waiting)
    desk.load(feed, held(apple=2, bp=3), 5)
    assert desk.positions() == {(GROWTH, APPLE): 2, (GROWTH, BP): 3}


def test_a_second_undo_puts_back_what_the_first_had_to_leave(desk):
    first, second = desk.load(TRADES, trades(("A", 1))), desk.load(TRADES, trades(("A", 2)), 3)
    for run in (first, second, first):
        desk.undo(run)
    assert desk.transactions() == {}


def test_an_adjust_resend_keeps_a_holding_whose_row_failed(desk):
    feed = tolerant_holdings(how="Adjust", currency="USD", onResend="Cancel")
    desk.load(feed, held(apple=1, bp=2, nestle=3))
    desk.load(feed, held(apple=1, bp=2, nestle=3).replace(NESTLE, "CH0038863351"))
    assert (GROWTH, NESTLE) in desk.positions()


def test_approval_keeps_a_trade_whose_row_was_unreadable(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3)))
    desk.approve(desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 8)).replace("B,2,GROWTH", "B,2,GROWTH,x")))
    assert "B" in desk.transactions()


def test_a_resend_keeps_a_trade_that_it_lists_under_a_mistyped_account(desk):
    feed = tolerant_trades(onResend="Cancel")
    desk.load(feed, trades(("A", 1), ("B", 2), ("C", 3)))
    desk.load(feed, trades(("A", 1), ("B", 2, "GROWHT", APPLE), ("C", 3)))
    assert "B" in desk.transactions()


def test_cost_that_moves_between_tax_lots_is_written(desk):
    feed = tolerant_holdings(currency="USD", costSource="Cost")
    desk.load(feed, csv("Account,Isin,Qty,Cost", (GROWTH, APPLE, 10, 100), (GROWTH, APPLE, 20, 500)))
    desk.load(feed, csv("Account,Isin,Qty,Cost", (GROWTH, APPLE, 10, 200), (GROWTH, APPLE, 20, 400)))
    assert {*desk.lots(2)["cost"]} == {200, 400}


def test_two_days_of_a_rolling_file_are_no_resend(desk):
    def window(*days):
        return csv("Ref,Qty,Account,Isin,Day", *((f"T{day}", 1, GROWTH, APPLE, f"2026-02-{day}") for day in days))

    desk.load(
        lingering(onResend="Cancel"), {"in_0226.csv": window(23, 24, 25, 26), "in_0227.csv": window(24, 25, 26, 27)}
    )
    assert "T23" in desk.transactions()


def test_an_own_feed_may_leave_a_currency_empty_for_a_day(desk):
    feed = tolerant_holdings(zeroes="Own", currencySource="Ccy")
    desk.load(feed, csv("Account,Isin,Qty,Ccy", (GROWTH, APPLE, 1, "USD"), (GROWTH, BP, 2, "")), 3)
    assert green(desk.load(feed, csv("Account,Isin,Qty,Ccy", (GROWTH, APPLE, 1, "USD"), (GROWTH, BP, 3, "USD")), 4))
    assert desk.positions() == {(GROWTH, APPLE): 1, (GROWTH, BP): 3}


def test_a_cancel_takes_the_fee_leg_although_the_first_file_lingers(desk):
    desk.load(legs(ALL), {"in2.csv": with_fees(("T", 1, 5))})
    desk.load(legs(ALL), {"in3.csv": with_fees(("T", 0, 0))}, 3)
    assert desk.booked() == []


def test_an_adjust_resend_that_corrects_a_currency_is_held(desk):
    feed = tolerant_holdings(how="Adjust", currencySource="Ccy")
    for currency in ("USD", "GBP"):
        run = desk.load(
            feed,
            csv(
                "Account,Isin,Qty,Ccy", (GROWTH, APPLE, 1, "USD"), (GROWTH, NESTLE, 1, "CHF"), (GROWTH, BP, 5, currency)
            ),
        )
    assert desk.approve(run).status == "Completed"
    assert sorted(desk.lots(2)["currency"]) == ["CHF", "GBP", "USD"]


def test_an_adjust_resend_that_corrects_the_fund_is_held(desk):
    feed = tolerant_holdings(how="Adjust", currency="USD")
    desk.load(feed, positions((GROWTH, APPLE, 1), (GROWTH, BP, 2), (INCOME, NESTLE, 3)))
    run = desk.load(feed, positions((GROWTH, APPLE, 1), (GROWTH, BP, 2), (GROWTH, NESTLE, 3)))
    desk.approve(run)
    assert (INCOME, NESTLE) not in desk.positions()


def test_an_adjust_resend_that_corrects_a_date_is_held(desk):
    feed = tolerant_holdings(how="Adjust", currency="USD", effectiveAtSource="Day")
    for last in ((GROWTH, BP, 5, "2026-03-05"), (GROWTH, BP, 6, "2026-03-02")):
        run = desk.load(
            feed, csv("Account,Isin,Qty,Day", (GROWTH, APPLE, 1, "2026-03-02"), (GROWTH, NESTLE, 1, "2026-03-02"), last)
        )
    desk.approve(run)
    assert desk.positions()[GROWTH, BP] == 6


def test_a_backfill_does_not_revive_a_trade_that_was_moved_and_cancelled(desk):
    feed = tolerant_trades(cancelWhen="Qty eq 0", idsUniqueIn="Dataflow")
    desk.load(feed, trades(("T", 1, INCOME, APPLE)), 3)
    desk.load(feed, trades(("T", 0, INCOME, APPLE)), 4)
    desk.load(feed, trades(("T", 1, GROWTH, APPLE)), 2)
    assert desk.booked() == []


def test_a_resend_that_drops_an_amendment_does_not_cancel_the_trade(desk):
    feed = tolerant_trades(onResend="Cancel")
    desk.load(feed, trades(("B", 1)), 2)
    desk.load(feed, trades(("A", 1), ("B", 9), ("C", 1)), 3)
    desk.load(feed, trades(("A", 1), ("C", 1)), 3)
    assert "B" in desk.transactions()


def test_an_id_that_two_new_files_use_for_different_trades_is_held(desk):
    files = {"in2.csv": trades(("1", 1)), "in3.csv": trades(("1", 5, GROWTH, BP)).replace("03-02", "03-03")}
    assert not green(desk.load(lingering(), files, 3))


def test_a_replay_of_an_undone_run_is_held(desk):
    first = desk.load(TRADES, trades(("A", 1), ("B", "x")))
    desk.undo(first)
    desk.load(TRADES, None, replay=desk.workspace.failed_csv(first).replace(",x,", ",2,"))
    assert "A" not in desk.transactions()


def test_a_half_file_is_held_although_yesterdays_half_file_lingers(desk):
    feed = pipeline(
        ALL,
        find_portfolios(),
        load_holdings(
            instrumentIdentifierType="LusidInstrumentId", instrumentIdentifierSource="Id", effectiveAtSource="Day"
        ),
    )
    codes = ["USD", "GBP", "EUR", "CHF", "JPY", "AUD", "CAD", "SEK", "NOK", "DKK"]

    def file(day, count):
        return {
            f"in{day}.csv": csv(
                "Account,Id,Qty,Day", *((GROWTH, f"CCY_{c}", day, f"2026-03-0{day}") for c in codes[:count])
            )
        }

    assert green(desk.load(feed, file(2, 10), 2))
    assert not green(desk.load(feed, file(3, 4), 3))
    desk.load(feed, file(4, 4), 4)
    assert len(desk.positions()) == 10


def test_clearing_an_old_sink_task_undoes_no_correction_to_trades(desk):
    run, _ = desk.start(TRADES, trades(("A", 1), ("B", 1)))
    desk.load(TRADES, trades(("A", 2), ("B", 0)))
    assert not green(desk.clear_sink(run))
    assert desk.transactions() == {"A": 2}


def test_clearing_an_old_sink_task_undoes_no_correction_to_holdings(desk):
    feed = tolerant_holdings(currency="USD")
    run, _ = desk.start(feed, held(apple=1))
    desk.load(feed, held(apple=2))
    assert not green(desk.clear_sink(run))
    assert desk.positions() == {(GROWTH, APPLE): 2}


def test_an_own_backfill_leaves_no_old_sub_holding_in_later_days(desk):
    feed = own(subHoldingKeys=[{"key": "Transaction/Ops/Strategy", "source": "S"}])
    for day, strategy in ((2, "x"), (4, "y"), (3, "z")):
        assert green(desk.load(feed, csv("Account,Isin,Qty,S", (GROWTH, APPLE, day, strategy)), day))
    assert desk.positions() == {(GROWTH, APPLE): 4}


def test_what_a_run_held_before_it_was_cleared_is_not_approved(desk):
    feed = tolerant_holdings(currency="USD", maxZeroedPercent=10)
    desk.load(feed, held(apple=1, bp=1), 1)
    desk.start(feed, held(apple=1))
    _, cleared = desk.start(feed, held(apple=1, bp="x"))
    desk.approve(cleared)
    assert (GROWTH, BP) in desk.positions()


def test_an_own_feed_does_not_write_over_another_feeds_holding(desk):
    desk.load(own(), held(apple=10, bp=1))
    runs = desk.load(other(own()), held(apple=5, nestle=1)), desk.load(other(own()), held(nestle=1), 3)
    assert [green(run) for run in runs] == [False, True]
    assert desk.positions()[GROWTH, APPLE] == 10


def dated(day, *rows):
    return csv("Account,Isin,Qty,Day", *((GROWTH, isin, units, f"2026-03-{day:02}") for isin, units in rows))


def adjusts(**config):
    return tolerant_holdings(how="Adjust", currency="USD", **config)


def test_a_trade_undone_a_day_late_stays_out(desk):
    wrong = desk.load(lingering(), {"in2.csv": trades(("WRONG", 1))})
    desk.load(lingering(), {"in3.csv": trades(("X3", 1))}, 3)
    desk.undo(wrong)
    for day in (4, 5):
        assert (
            "which was undone"
            in desk.load(lingering(), {f"in{day}.csv": trades((f"X{day}", 1))}, day).report.attention[0]
        )
    assert "WRONG" not in desk.transactions()


def test_a_statement_undone_a_day_late_stays_out(desk):
    feed = tolerant_holdings(source=ALL, currency="USD", effectiveAtSource="Day")
    wrong = desk.load(feed, {"in2.csv": dated(2, (APPLE, 999))})
    desk.load(feed, {"in3.csv": dated(3, (APPLE, 3))}, 3)
    desk.undo(wrong)
    for day in (4, 5):
        assert (
            "which was undone" in desk.load(feed, {f"in{day}.csv": dated(day, (APPLE, day))}, day).report.attention[0]
        )
    assert desk.positions(2) == {}


def test_an_adjust_resend_spares_what_another_feed_wrote_since(desk):
    feed = adjusts(onResend="Cancel")
    desk.load(feed, held(apple=1, bp=2, nestle=3))
    desk.load(other(feed), held(nestle=77))
    assert green(desk.load(feed, held(apple=1, bp=4)))
    assert desk.positions().get((GROWTH, NESTLE)) == 77


def test_an_adjust_resend_spares_what_a_later_date_corrected(desk):
    feed = adjusts(onResend="Cancel", effectiveAtSource="Day")
    desk.load(feed, dated(2, (APPLE, 1), (BP, 2), (NESTLE, 3)))
    desk.load(feed, dated(2, (NESTLE, 3)), 3)
    desk.load(feed, dated(2, (APPLE, 1), (BP, 4)))
    assert (GROWTH, NESTLE) in desk.positions()


def test_an_adjust_resend_keeps_a_holding_under_a_mistyped_account(desk):
    feed = adjusts(onResend="Cancel")
    desk.load(feed, held(apple=1, bp=2, nestle=3))
    desk.load(feed, held(apple=1, bp=2) + f"GROWHT,{NESTLE},3\n")
    assert (GROWTH, NESTLE) in desk.positions()


def test_an_afternoon_file_after_an_approved_resend_loads(desk):
    desk.load(lingering(), {"in2a.csv": trades(("A", 1), ("B", 2), ("C", 3))})
    desk.approve(desk.load(lingering(), {"in2b.csv": trades(("A", 1), ("C", 4))}))
    desk.load(lingering(), {"in2c.csv": trades(("Z", 1))})
    assert green(desk.load(lingering(), {"in3.csv": trades(("Y", 1))}, 3))
    assert "Z" in desk.transactions()


def test_a_holding_that_was_taken_back_is_not_dropped_again(desk):
    desk.load(other(adjusts()), held(nestle=77))
    desk.load(adjusts(), held(apple=1, bp=2, nestle=3))
    desk.approve(desk.load(adjusts(), held(apple=1, bp=2)))
    assert green(desk.load(adjusts(), held(apple=1, bp=3)))


def test_a_file_whose_second_load_was_undone_stays_out(desk):
    desk.load(lingering(), {"in2.csv": trades(("A", 1), ("W", 1, "GROWHT", APPLE))})
    desk.workspace.seed({"portfolios": [{"scope": "Fund", "code": "GROWHT"}]})
    desk.undo(desk.load(lingering(), None))
    assert desk.transactions() == {"A": 1}
    desk.load(lingering(), {"in3.csv": trades(("Y", 1))}, 3)
    assert "W" not in desk.transactions()


def test_a_held_resend_stays_out_on_a_day_with_no_new_file(desk):
    desk.load(lingering(), {"in2a.csv": trades(("A", 1), ("B", 2), ("C", 3))})
    assert not green(desk.load(lingering(), {"in2b.csv": trades(("A", 1), ("C", 4))}))
    desk.load(lingering(), None, 3)
    assert desk.transactions() == {"A": 1, "B": 2, "C": 3}


def test_a_held_resend_stays_out_when_the_next_day_reads_the_same_path(desk):
    desk.load(TRADES, trades(("A", 1), ("B", 2), ("C", 3)))
    assert not green(desk.load(TRADES, trades(("A", 1), ("C", 3), ("B2", 2))))
    desk.load(TRADES, None, 3)
    assert not {"B", "B2"} <= set(desk.transactions())


def test_an_undone_file_that_is_uploaded_again_stays_out(desk):
    desk.undo(desk.load(TRADES, trades(("WRONG", 1))))
    desk.load(TRADES, trades(("WRONG", 1)), 3)
    assert desk.transactions() == {}


def test_a_corrected_file_after_an_undo_is_not_lost(desk):
    desk.undo(desk.load(lingering(), {"in2a.csv": trades(("A", 1), ("B", 2), ("W", 3))}))
    desk.load(lingering(), {"in2b.csv": trades(("A", 1), ("B", 2))})
    assert desk.transactions() == {"A": 1, "B": 2}


def test_an_undone_statement_does_not_hold_the_next_days(desk):
    feed = tolerant_holdings(source=ALL, currency="USD", effectiveAtSource="Day")
    desk.undo(desk.load(feed, {"in2.csv": dated(2, (APPLE, 999))}))
    desk.load(feed, {"in3.csv": dated(3, (APPLE, 3))}, 3)
    assert desk.positions() == {(GROWTH, APPLE): 3}
