import pytest
from harness import (
    APPLE,
    BEFORE,
    GOOD,
    NESTLE,
    SEED,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    read,
    tolerant_holdings,
    write,
)

pytestmark = pytest.mark.usefixtures("yesterdays_holdings")


def test_set_zeroes_what_is_not_listed_and_adjust_does_not(workspace):
    workspace.run(tolerant_holdings(how="Adjust"), positions(("GROWTH", APPLE, 4), ("GROWTH", APPLE, 5)))
    assert workspace.holdings == BEFORE | {("GROWTH", APPLE): 9}
    workspace.run(tolerant_holdings(), positions(("GROWTH", NESTLE, 7)), run_date="2026-03-03")
    assert workspace.holdings == {("GROWTH", NESTLE): 7, ("INCOME", APPLE): 3}


def test_a_linked_portfolio_that_is_not_mentioned(workspace):
    workspace.seed(
        {"portfolios": [one | {"properties": {"Portfolio/Fund/Account": one["code"]}} for one in SEED["portfolios"]]}
    )
    linked = {"resolutionMode": "LinkedProperty", "linkedCodeProperty": "Portfolio/Fund/Account"}
    for is_strict, status in ((False, "Completed"), (True, "Errored")):
        steps = [read(), find_portfolios(**linked, expectAllPortfolios=is_strict), find_instruments(), load_holdings()]
        run = workspace.run(pipeline(*steps), positions(GOOD[0]))
        assert (run.status, "Fund/INCOME" in run.messages) == (status, True)


def test_lots_are_split_by_sub_holding_key_and_can_be_summed(workspace):
    keys = [{"key": "Transaction/Fund/Desk", "source": "Desk"}]
    rows = [("GROWTH", APPLE, 1, "A"), ("GROWTH", APPLE, 2, "B"), ("GROWTH", APPLE, 4, "A")]
    run = workspace.run(
        tolerant_holdings(subHoldingKeys=keys, aggregateDuplicatesByInstrument=True),
        csv("Account,Isin,Qty,Desk", *rows),
    )
    assert run.counts == {"loaded": 3}
    assert [row["units"] for row in workspace.table("holdings") if row["code"] == "GROWTH"] == [5, 2]


def test_a_sink_can_look_up_its_own_portfolios_and_instruments(workspace):
    own = {"portfolioScope": "Fund", "portfolioCodeSource": "Account", "instrumentIdentifierSource": "Isin"}
    sink = load_holdings(**own, instrumentIdentifierType="Instrument/default/Isin", continueAfterSink=True)
    run = workspace.run(
        pipeline(read(), sink, write()), positions(*GOOD, ("INCOME", "XS1", 1), ("GROWTH", "CCY_USD", 5))
    )
    assert run.counts == {"loaded": 2, "failed": 1, "pending": 1}
    assert workspace.holdings == {("GROWTH", APPLE): 10, ("GROWTH", "CCY_USD"): 5, ("INCOME", APPLE): 3}
    assert len(workspace.exported()) == 2
