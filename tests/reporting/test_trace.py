import re

import pytest
from harness import (
    APPLE,
    BP,
    LUIDS,
    SEED,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    load_trades,
    pipeline,
    positions,
    processor,
    read,
    trades,
    write,
)

DERIVE = processor(
    "MapTransform",
    mappings=[{"source": "Qty", "target": "Units"}],
    valueSources=[{"name": "Id", "expression": "concat('X-', Ref)"}, {"name": "Unread", "expression": "Units * 2"}],
)
TRADES = pipeline(
    read(), DERIVE, find_portfolios(), find_instruments(), load_trades(transactionIdSource="Id", unitsSource="Units")
)


@pytest.fixture
def trace(workspace, rcf):
    """The trace, with single spaces."""
    return lambda what: re.sub(r"\s+", " ", rcf("trace", what, "--local", workspace.book).out)


@pytest.mark.parametrize("what", ["x-b", BP, LUIDS[BP], "in.csv:3", "/in.csv:3"])
def test_a_record_is_followed_from_its_row_to_the_book(workspace, trace, what):
    workspace.run(TRADES, trades(("A", 1), ("B", 5, "INCOME", BP)))
    lines = trace(what)
    assert "/in.csv:2" not in lines
    assert "/in.csv:3: loaded Ingest-1 Ref = B Qty = 5" in lines
    assert "MapTransform-1 Units = 5 Id = X-B Unread = 10" in lines
    assert "ResolvedPortfolioCode = INCOME" in lines
    assert f"InstrumentResolver-1 LusidInstrumentId = {LUIDS[BP]}" in lines
    assert re.search("UpsertTransaction-1 .*transaction_id = X-B .*units = 5 .*Loaded. $", lines)


def test_the_trace_ends_where_the_record_was_rejected_though_the_book_has_changed(workspace, trace):
    workspace.run(TRADES, trades(("A", 1, "NEW", APPLE), ("B", 5, "INCOME", "XS1"), ("C", 1)))
    workspace.seed(SEED | {"portfolios": [{"scope": "Fund", "code": "NEW"}]})
    workspace.seed({"instruments": [{"name": "New", "identifiers": {"Isin": "XS1", "ClientInternal": "N"}}]})
    assert trace("A").endswith('PortfolioResolver-1 Not ours: Account "NEW" matches no portfolio in the scope Fund. ')
    assert trace("B").endswith('InstrumentResolver-1 Failed: No instrument has the Isin "XS1". ')


def test_a_held_back_record_says_so(workspace, trace):
    holdings = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
    workspace.run(holdings, positions(("GROWTH", APPLE, "x"), ("GROWTH", BP, 2)))
    assert re.search("in.csv:3: pending .* Not written. $", trace(BP))


def test_legs_and_filters_are_shown(workspace, trace):
    split = processor(
        "MapTransform",
        recordTypeMappings=[{"recordType": "Filtered", "condition": "Qty eq 0"}],
        recordExpansions=[{"when": "Qty gt 0", "tagField": "Leg", "emit": ["In", "Out"]}],
    )
    workspace.run(pipeline(read(), split, write()), csv("Ref,Qty", ("A", 1), ("B", 0)))
    assert "MapTransform-1 Leg 1: Leg = In Leg 2: Leg = Out" in trace("A")
    assert trace("B").endswith("MapTransform-1 Filtered out. ")


def test_a_member_is_followed_into_its_aggregate(workspace, trace):
    add = processor("Aggregate", keyFields=["Key"], sumFields=["Qty"])
    workspace.run(pipeline(read(), add, write()), csv("Ref,Key,Qty", ("A", "K", 1), ("B", "K", 2)))
    assert re.search(r"Aggregate-1 Added up, in a group of 2 records\. .*Qty = 3 SinkFile-1 .* Loaded", trace("B"))
    assert "in.csv:2: loaded" in trace("A")


def test_a_duplicate_ends_at_the_step_that_dropped_it(workspace, trace):
    once = processor("Deduplication", keyFields=["Key"], keep="First")
    workspace.run(pipeline(read(), once, processor("MapTransform"), write()), csv("Ref,Key", ("A", "K"), ("B", "K")))
    lines = trace("B")
    assert "in.csv:3: skipped" in lines
    assert "Deduplication-1" in lines
    assert "MapTransform-1" not in lines


def test_a_run_that_stopped_is_followed_as_far_as_it_got(workspace, trace):
    reject = processor("DQCheck", rules=[{"check": "Required", "field": "Qty", "failMode": "Reject"}])
    workspace.run(pipeline(read(), reject, write()), csv("Ref,Qty", ("A", 1), ("B", "")))
    assert "DQCheck-1 The run stopped here" in trace("A")


def test_tracing_changes_nothing_and_uses_the_runs_own_definition(workspace, rcf, trace):
    workspace.run(TRADES, trades(("A", 1)))
    workspace.define("broken")
    stored = workspace.store.keys("")
    assert "Id = X-A" in trace("A")
    assert workspace.store.keys("") == stored
    assert rcf("trace", "nothing", "--local", workspace.book).status == 1


def test_a_mended_cell_keeps_what_the_file_had_through_several_replays(workspace, trace):
    run = workspace.run(TRADES, trades(("A", "1O", ""), ("B", 2)))
    for old, new in (",1O,,", ",1o,GROWTH,"), (",1o,", ",10,"):
        run = workspace.run(TRADES, replay=workspace.failed_csv(run).replace(old, new))
        assert 'Qty was mended in a replay. The file had "1O".' in trace("in.csv:2")
    assert "loaded Ingest-1 Ref = A Qty = 10" in trace("in.csv:2")
    assert 'Account was mended in a replay. The file had "".' in trace("in.csv:2")
    assert "mended" not in trace("in.csv:3")


def test_a_record_that_is_set_aside_goes_no_further_in_its_trace(workspace, trace):
    feed = pipeline(read(), find_portfolios(), find_instruments(), load_holdings())
    workspace.run(feed, positions(("GROWTH", APPLE, 1), ("NEW", BP, 2)))
    assert trace("in.csv:3").endswith(
        'PortfolioResolver-1 Not ours: Account "NEW" matches no portfolio in the scope Fund. '
    )
