"""Holdings are never written from an incomplete picture."""

import pytest
from harness import (
    APPLE,
    BP,
    NESTLE,
    SEED,
    csv,
    find_instruments,
    find_portfolios,
    load_holdings,
    pipeline,
    positions,
    processor,
    read,
    write,
)

BEFORE = {("GROWTH", APPLE): 1, ("GROWTH", BP): 2, ("INCOME", APPLE): 3}
GOOD = [("GROWTH", APPLE, 10), ("INCOME", APPLE, 30)]
DROP_ZEROES = processor("MapTransform", recordTypeMappings=[{"recordType": "Filtered", "condition": "Qty eq 0"}])


def feed(*middle, how="Set", source=None, **config):
    return pipeline(
        source or read(), *middle, find_portfolios(), find_instruments(), load_holdings(how, **config), maxErrors=99
    )


@pytest.fixture
def desk(desk):
    desk.run(feed(), positions(*((*key, units) for key, units in BEFORE.items())), run_date="2026-03-01")
    return desk


def test_set_zeroes_what_is_not_listed_and_adjust_does_not(desk):
    desk.run(feed(how="Adjust"), positions(("GROWTH", APPLE, 4), ("GROWTH", APPLE, 5)))
    assert desk.held == BEFORE | {("GROWTH", APPLE): 9}
    desk.run(feed(), positions(("GROWTH", NESTLE, 7)), run_date="2026-03-03")
    assert desk.held == {("GROWTH", NESTLE): 7, ("INCOME", APPLE): 3}


@pytest.mark.parametrize(
    "row", [("GROWTH", BP, "2o"), ("GROWTH", BP, ""), ("GROWTH", "XS0000000000", 20), ("growth ", "", 20)]
)
def test_a_lost_row_holds_back_its_own_portfolio(desk, row):
    run = desk.run(feed(), positions(*GOOD, row))
    assert (run.status, run.counts) == ("Errored", {"loaded": 1, "failed": 1, "pending": 1})
    assert "Fund/GROWTH was held back: /in.csv:4" in run.said
    assert desk.held == BEFORE | {("INCOME", APPLE): 30}


@pytest.mark.parametrize("row", [("", BP, 20), ("OTHER", BP, 2, 500), "OTHER,GB00"])
def test_a_row_that_could_be_anybodys_holds_back_all(desk, row):
    assert desk.run(feed(), positions(*GOOD, row)).counts == {"failed": 1, "pending": 2}
    assert desk.held == BEFORE


def test_a_row_limit_holds_back_all(desk):
    assert "row limit" in desk.run(feed(), positions(*GOOD), row_limit=1).said
    assert desk.held == BEFORE


def test_a_row_that_failed_early_is_still_mapped_to_its_portfolio(desk):
    check = processor("DQCheck", failMode="Flag", rules=[{"check": "LessThan", "field": "Qty", "value": 100}])
    codes = {"name": "Codes", "map": {"1": "GROWTH", "2": "INCOME"}}
    mapped = processor(
        "MapTransform",
        valueMaps=[codes],
        valueSources=[{"name": "Account", "columnReferences": ["No"], "valueMapName": "Codes"}],
    )
    run = desk.run(feed(check, mapped), csv("No,Isin,Qty", (1, APPLE, 10), (1, BP, 200), (2, APPLE, 30)))
    assert run.counts == {"loaded": 1, "pending": 1, "skipped": 1}
    assert desk.held == BEFORE | {("INCOME", APPLE): 30}


def test_other_peoples_bad_rows_hold_nothing_back(desk):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Isin"}])
    run = desk.run(feed(check), positions(*GOOD, ("OTHER", "", 1), ("OTHER", BP, "x")))
    assert (run.status, run.counts) == ("Completed", {"loaded": 2, "skipped": 2})
    assert run.said.count('"OTHER" matches no portfolio') == 1


def test_adjust_holds_back_only_the_holding_concerned(desk):
    run = desk.run(feed(how="Adjust"), positions(("GROWTH", APPLE, 10), ("GROWTH", BP, 20), ("GROWTH", BP, "x")))
    assert (run.status, run.counts) == ("Errored", {"loaded": 1, "failed": 1, "pending": 1})
    assert desk.held == BEFORE | {("GROWTH", APPLE): 10}


def test_a_portfolio_of_filtered_zeroes_is_emptied_but_other_filtered_rows_empty_nothing(desk):
    drop_income = processor("Filter", keepWhen="Account neq 'INCOME'")
    run = desk.run(feed(DROP_ZEROES, drop_income), positions(("GROWTH", APPLE, "0.00"), ("INCOME", APPLE, 5)))
    assert (run.status, run.counts) == ("Completed", {"skipped": 2})
    assert desk.held == {("INCOME", APPLE): 3}


def test_a_new_instrument_comes_back_through_a_merge_unless_it_fails_on_the_way(desk):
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
    run = desk.run(
        definition,
        csv("Account,Isin,Qty,Name", ("GROWTH", "XS1", 1, "New"), ("INCOME", "XS2", 2, ""), ("INCOME", BP, 4, "")),
    )
    assert run.counts == {"loaded": 1, "failed": 1, "pending": 1}
    assert desk.held == {("GROWTH", "LUID_00000103"): 1, ("INCOME", APPLE): 3}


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
def test_a_resend_beside_its_original(desk, policy, held, middle):
    files = {"p_z.csv": positions(*GOOD), "p_a.csv": positions(("GROWTH", APPLE, 11))}
    run = desk.run(feed(*middle, source=read("/p_*.csv", onMultipleFiles=policy)), files)
    assert (run.status, desk.held) == ("Completed" if policy else "Errored", held)


def test_a_second_write_to_a_portfolio_is_refused(desk):
    steps = [read(), find_portfolios(), find_instruments(writes=["all"]), load_holdings()]
    run = desk.run(
        pipeline(*steps, processor("Filter", ["all"], keepWhen="Qty gt 15"), load_holdings()),
        positions(GOOD[0], ("GROWTH", BP, 20)),
    )
    assert "already written" in run.said
    assert desk.held == BEFORE | {("GROWTH", APPLE): 10, ("GROWTH", BP): 20}


def test_yesterdays_file_is_not_todays(desk):
    assert "already loaded for 2026-03-01" in desk.run(feed()).said
    assert "backfill needs a date" in desk.run(feed(), positions(*GOOD), is_backfill=True).said
    assert {row["effectiveAt"][:10] for row in desk.table("holdings")} == {"2026-03-01"}
    assert (
        desk.run(feed()).status
        == desk.run(feed()).status
        == desk.run(feed(), run_date="2026-03-03", force=True).status
        == "Completed"
    )


def test_a_linked_portfolio_that_is_not_mentioned(desk):
    desk.seed(
        {"portfolios": [one | {"properties": {"Portfolio/Fund/Account": one["code"]}} for one in SEED["portfolios"]]}
    )
    linked = {"resolutionMode": "LinkedProperty", "linkedCodeProperty": "Portfolio/Fund/Account"}
    for is_strict, status in ((False, "Completed"), (True, "Errored")):
        steps = [read(), find_portfolios(**linked, expectAllPortfolios=is_strict), find_instruments(), load_holdings()]
        run = desk.run(pipeline(*steps), positions(GOOD[0]))
        assert (run.status, "Fund/INCOME" in run.said) == (status, True)


def test_lots_are_split_by_sub_holding_key_and_can_be_summed(desk):
    keys = [{"key": "Transaction/Fund/Desk", "source": "Desk"}]
    rows = [("GROWTH", APPLE, 1, "A"), ("GROWTH", APPLE, 2, "B"), ("GROWTH", APPLE, 4, "A")]
    run = desk.run(feed(subHoldingKeys=keys, aggregateDuplicatesByInstrument=True), csv("Account,Isin,Qty,Desk", *rows))
    assert run.counts == {"loaded": 3}
    assert [row["units"] for row in desk.table("holdings") if row["code"] == "GROWTH"] == [5, 2]


def test_a_sink_can_look_up_its_own_portfolios_and_instruments(desk):
    own = {"portfolioScope": "Fund", "portfolioCodeSource": "Account", "instrumentIdentifierSource": "Isin"}
    sink = load_holdings(**own, instrumentIdentifierType="Instrument/default/Isin", continueAfterSink=True)
    run = desk.run(pipeline(read(), sink, write()), positions(*GOOD, ("INCOME", "XS1", 1), ("GROWTH", "CCY_USD", 5)))
    assert run.counts == {"loaded": 2, "failed": 1, "pending": 1}
    assert desk.held == {("GROWTH", APPLE): 10, ("GROWTH", "CCY_USD"): 5, ("INCOME", APPLE): 3}
    assert len(desk.exported()) == 2


def test_a_set_that_would_zero_too_much_waits_to_be_forced(desk):
    run = desk.run(feed(maxZeroedPercent=40), positions(*GOOD))
    assert "would zero 1 of its 2 holdings" in run.said
    assert desk.held == BEFORE | {("INCOME", APPLE): 30}
    assert desk.run(feed(maxZeroedPercent=40), force=True).status == "Completed"
    assert ("GROWTH", BP) not in desk.held


def test_merged_sources_must_agree_on_the_date_of_a_set(desk):
    sources = [read("/a.csv", writes=["a"]), read("/b.csv", writes=["b"]), processor("Merge", ["a", "b"])]
    definition = pipeline(*sources, find_portfolios(), find_instruments(), load_holdings(effectiveAtSource="Day"))
    stocks = csv("Account,Isin,Qty,Day", ("GROWTH", APPLE, 10, "2026-03-02"))
    run = desk.run(definition, {"a.csv": stocks, "b.csv": csv("Account,Isin,Qty,Day", ("GROWTH", BP, 2, "2026-03-01"))})
    assert ("different effective dates" in run.said, desk.held) == (True, BEFORE)
    assert "Ingest-2 read no records" in desk.run(definition, {"b.csv": csv("Account,Isin,Qty,Day")}).said
    assert desk.held == BEFORE
