"""Holdings are never written from an incomplete picture."""

import pytest
from harness import (
    APPLE,
    BEFORE,
    BP,
    GOOD,
    NESTLE,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    tolerant_holdings,
)

pytestmark = pytest.mark.usefixtures("yesterdays_holdings")

DROP_ZEROES = processor("MapTransform", recordTypeMappings=[{"recordType": "Filtered", "condition": "Qty eq 0"}])


@pytest.mark.parametrize(
    "row", [("GROWTH", BP, "2o"), ("GROWTH", BP, ""), ("GROWTH", "XS0000000000", 20), ("growth ", "", 20)]
)
def test_a_rejected_row_holds_back_its_own_portfolio(workspace, row):
    run = workspace.run(tolerant_holdings(), positions(*GOOD, row))
    assert (run.status, run.counts) == ("Errored", {"loaded": 1, "failed": 1, "pending": 1})
    assert "Fund/GROWTH was held back: /in.csv:4" in run.messages
    assert workspace.holdings == BEFORE | {("INCOME", APPLE): 30}


@pytest.mark.parametrize("row", [("", BP, 20), ("OTHER", BP, 2, 500), "OTHER,GB00"])
def test_a_row_that_could_be_anybodys_holds_back_all(workspace, row):
    assert workspace.run(tolerant_holdings(), positions(*GOOD, row)).counts == {"failed": 1, "pending": 2}
    assert workspace.holdings == BEFORE


def test_a_row_limit_holds_back_all(workspace):
    assert "row limit" in workspace.run(tolerant_holdings(), positions(*GOOD), row_limit=1).messages
    assert workspace.holdings == BEFORE


def test_a_row_that_failed_early_is_still_mapped_to_its_portfolio(workspace):
    check = processor("DQCheck", failMode="Flag", rules=[{"check": "LessThan", "field": "Qty", "value": 100}])
    codes = {"name": "Codes", "map": {"1": "GROWTH", "2": "INCOME"}}
    mapped = processor(
        "MapTransform",
        valueMaps=[codes],
        valueSources=[{"name": "Account", "columnReferences": ["No"], "valueMapName": "Codes"}],
    )
    run = workspace.run(
        tolerant_holdings(check, mapped), csv("No,Isin,Qty", (1, APPLE, 10), (1, BP, 200), (2, APPLE, 30))
    )
    assert run.counts == {"loaded": 1, "pending": 1, "skipped": 1}
    assert workspace.holdings == BEFORE | {("INCOME", APPLE): 30}


def test_other_peoples_bad_rows_hold_nothing_back(workspace):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Isin"}])
    run = workspace.run(tolerant_holdings(check), positions(*GOOD, ("OTHER", "", 1), ("OTHER", NESTLE, "x")))
    assert (run.status, run.counts) == ("Completed", {"loaded": 2, "skipped": 2})
    assert run.messages.count('"OTHER" matches no portfolio') == 1


def test_adjust_holds_back_only_the_holding_concerned(workspace):
    run = workspace.run(
        tolerant_holdings(how="Adjust"), positions(("GROWTH", APPLE, 10), ("GROWTH", BP, 20), ("GROWTH", BP, "x"))
    )
    assert (run.status, run.counts) == ("Errored", {"loaded": 1, "failed": 1, "pending": 1})
    assert workspace.holdings == BEFORE | {("GROWTH", APPLE): 10}


def test_a_portfolio_of_filtered_zeroes_is_emptied_but_other_filtered_rows_empty_nothing(workspace):
    drop_income = processor("Filter", keepWhen="Account neq 'INCOME'")
    run = workspace.run(
        tolerant_holdings(DROP_ZEROES, drop_income), positions(("GROWTH", APPLE, "0.00"), ("INCOME", APPLE, 5))
    )
    assert (run.status, run.counts) == ("Completed", {"skipped": 2})
    assert workspace.holdings == {("INCOME", APPLE): 3}


def test_a_new_instrument_comes_back_through_a_merge_unless_it_fails_on_the_way(workspace):
    create = processor(
        "UpsertInstrument",
        ["new"],
        ["made"],
        identifierMappings=[{"type": "Isin", "source": "Isin"}],
        nameSource="Name",
        continueAfterSink=True,
    )
    steps = [read(), find_portfolios(), find_instruments(writes=["known", "new"]), create]
    definition = pipeline(*steps, processor("Merge", ["known", "made"]), load_holdings())
    run = workspace.run(
        definition,
        csv("Account,Isin,Qty,Name", ("GROWTH", "XS1", 1, "New"), ("INCOME", "XS2", 2, ""), ("INCOME", BP, 4, "")),
    )
    assert run.counts == {"loaded": 1, "failed": 1, "pending": 1}
    assert workspace.holdings == {("GROWTH", "LUID_00000103"): 1, ("INCOME", APPLE): 3}


@pytest.mark.parametrize(
    ("policy", "held"),
    [
        (None, BEFORE | {("INCOME", APPLE): 30}),
        ("Latest", {("GROWTH", APPLE): 11, ("INCOME", APPLE): 3}),
        ("LatestPerPortfolio", {("GROWTH", APPLE): 11, ("INCOME", APPLE): 30}),
        ("All", {("GROWTH", APPLE): 21, ("INCOME", APPLE): 30}),
    ],
)
@pytest.mark.parametrize("middle", [[], [processor("Aggregate", keyFields=["Account", "Isin"], sumFields=["Qty"])]])
def test_a_resend_beside_its_original(workspace, policy, held, middle):
    files = {"p_z.csv": positions(*GOOD), "p_a.csv": positions(("GROWTH", APPLE, 11))}
    run = workspace.run(tolerant_holdings(*middle, source=read("/p_*.csv", onMultipleFiles=policy)), files)
    assert (run.status, workspace.holdings) == ("Completed" if policy else "Errored", held)


def test_a_second_write_to_a_portfolio_is_refused(workspace):
    steps = [read(), find_portfolios(), find_instruments(writes=["all"]), load_holdings()]
    run = workspace.run(
        pipeline(*steps, processor("Filter", ["all"], keepWhen="Qty gt 15"), load_holdings()),
        positions(GOOD[0], ("GROWTH", BP, 20)),
    )
    assert "already written" in run.messages
    assert workspace.holdings == BEFORE | {("GROWTH", APPLE): 10, ("GROWTH", BP): 20}


def test_a_set_that_would_zero_too_much_waits_to_be_forced(workspace):
    run = workspace.run(tolerant_holdings(maxZeroedPercent=40), positions(*GOOD))
    assert "would zero 1 of its 2 holdings" in run.messages
    assert workspace.holdings == BEFORE | {("INCOME", APPLE): 30}
    assert workspace.run(tolerant_holdings(maxZeroedPercent=40), force=True).status == "Completed"
    assert ("GROWTH", BP) not in workspace.holdings


def test_merged_sources_must_agree_on_the_date_of_a_set(workspace):
    sources = [read("/a.csv", writes=["a"]), read("/b.csv", writes=["b"]), processor("Merge", ["a", "b"])]
    definition = pipeline(*sources, find_portfolios(), find_instruments(), load_holdings(effectiveAtSource="Day"))
    stocks = csv("Account,Isin,Qty,Day", ("GROWTH", APPLE, 10, "2026-03-02"))
    run = workspace.run(
        definition, {"a.csv": stocks, "b.csv": csv("Account,Isin,Qty,Day", ("GROWTH", BP, 2, "2026-03-01"))}
    )
    assert ("different effective dates" in run.messages, workspace.holdings) == (True, BEFORE)
