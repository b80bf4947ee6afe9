"""Every row that was read reaches a Set, marked if it was left out."""

import polars as pl
import pytest
from harness import (
    APPLE,
    BEFORE,
    BP,
    LUIDS,
    NESTLE,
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

from airflow_rcf import sdk
from airflow_rcf.flows.processor import PROCESSORS

BOOKING = (find_portfolios(), find_instruments(), load_holdings())
ROWS = positions(("GROWTH", APPLE, 1), ("GROWTH", BP, -2))
SIDES = processor(
    "MapTransform", recordTypeMappings=[{"recordType": "Long", "condition": "Qty gt 0"}, {"recordType": "Short"}]
)
LONG = {"recordTypeFilter": ["Long"]}


class OnlyLongs(sdk.RowProcessor):
    def field_use(self):
        return sdk.FieldUse(reads=["Qty"])

    def apply(self, records, ctx):
        return records.where(records["Qty"].number.data > 0)


def only_longs(frame: pl.DataFrame):
    return frame.filter(~pl.col("Qty").str.starts_with("-"))


@pytest.fixture(autouse=True)
def _plug_in(monkeypatch):
    monkeypatch.setattr(PROCESSORS, "_all", [*PROCESSORS.all(), OnlyLongs])


@pytest.mark.parametrize(
    ("steps", "is_set_aside"),
    [
        ([processor("Filter", keepWhen="Qty gt 0"), *BOOKING], False),
        ([processor("Deduplication", keyFields=["Account"]), *BOOKING], False),
        ([processor("Python", function=f"{__name__}:only_longs"), *BOOKING], False),
        ([processor("OnlyLongs"), *BOOKING], True),
        ([SIDES, processor("MapTransform", **LONG), *BOOKING], True),
        ([SIDES, processor("Python", function=f"{__name__}:only_longs", **LONG), *BOOKING], True),
        ([SIDES, processor("Aggregate", keyFields=["Account"], sumFields=["Qty"], **LONG), *BOOKING], True),
        ([SIDES, processor("Deduplication", keyFields=["Account"], keep="Last", **LONG), *BOOKING], True),
        ([SIDES, write(continueAfterSink=True, **LONG), *BOOKING], True),
        ([SIDES, find_portfolios(**LONG), *BOOKING[1:]], True),
        ([SIDES, *BOOKING[:2], load_holdings(**LONG)], True),
        ([SIDES, *BOOKING[:2], load_holdings(passThroughUnmatched=True, **LONG)], True),
    ],
)
def test_a_row_that_is_left_out_reaches_the_set_with_its_holding(workspace, left_out, steps, is_set_aside):
    run = workspace.run(pipeline(read(), *steps), ROWS)
    assert (run.status, run.counts, run.report.attention) == ("Completed", {"loaded": 1, "skipped": 1}, [])
    assert left_out == [("Fund", "GROWTH", LUIDS[BP], -2, is_set_aside)]
    assert workspace.holdings == {("GROWTH", APPLE): 1}


def test_no_row_is_set_aside_for_an_adjust(workspace, left_out):
    steps = SIDES, processor("MapTransform", **LONG), *BOOKING[:2], load_holdings("Adjust")
    workspace.run(pipeline(read(), *steps), ROWS + f"OTHER,{BP},1\n")
    assert left_out == []


def test_rows_that_are_added_up_are_not_left_out(workspace, left_out):
    total = processor("Aggregate", keyFields=["Account", "Isin"], sumFields=["Qty"])
    workspace.run(pipeline(read(), total, *BOOKING), positions(("GROWTH", BP, 1), ("GROWTH", BP, 2)))
    assert (left_out, workspace.holdings) == ([], {("GROWTH", BP): 3})


def test_a_row_that_comes_by_another_branch_is_not_left_out(workspace, left_out):
    branches = [processor("MapTransform", ["all"], [side], recordTypeFilter=[side]) for side in ("Long", "Short")]
    steps = SIDES | {"outputFlows": ["all"]}, *branches, processor("Merge", ["Long", "Short"]), *BOOKING
    assert workspace.run(pipeline(read(), *steps), ROWS).counts == {"loaded": 2}
    assert left_out == []


def test_a_failed_row_that_a_plug_in_loses_still_holds_its_portfolio_back(workspace):
    check = processor("DQCheck", rules=[{"check": "GreaterThan", "field": "Qty", "value": "0"}])
    workspace.run(pipeline(read(), check, processor("OnlyLongs"), *BOOKING), ROWS + f"INCOME,{BP},3\n")
    assert workspace.holdings == {("INCOME", BP): 3}


def test_a_filtered_row_is_looked_up_by_a_second_resolver_too(workspace, left_out):
    steps = [
        processor("Filter", keepWhen="Qty gt 0"),
        find_portfolios(),
        find_instruments(identifierType="Cusip", writes=["found", "others"]),
        find_instruments(reads=["others"], writes=["found later"]),
        processor("Merge", ["found", "found later"]),
    ]
    assert workspace.run(pipeline(read(), *steps, load_holdings()), ROWS).status == "Completed"
    assert ("Fund", "GROWTH", LUIDS[BP], -2, False) in left_out


@pytest.mark.usefixtures("yesterdays_holdings")
def test_a_zero_that_is_set_aside_neither_mentions_nor_empties_its_portfolio(workspace):
    steps = SIDES, *BOOKING[:2], load_holdings(expectAllPortfolios=True, **LONG)
    run = workspace.run(
        pipeline(read(), *steps), positions(("GROWTH", APPLE, 1), ("GROWTH", BP, 2), ("INCOME", APPLE, 0))
    )
    assert ('No record mentions "Fund/INCOME"' in run.messages, workspace.holdings) == (True, BEFORE)


def test_a_row_that_is_set_aside_does_not_sway_how_the_others_are_read(workspace):
    latest = processor("Deduplication", keyFields=["Isin"], orderBy=["Version"], keep="Last", **LONG)
    shorts = [("GROWTH", NESTLE, -1, "text", "13/01/2026")] * 3
    rows = csv(
        "Account,Isin,Qty,Version,Day", ("GROWTH", BP, 1, "1.5", "02/03/2026"), ("GROWTH", BP, 2, "1.25", ""), *shorts
    )
    workspace.run(pipeline(read(), SIDES, latest, *BOOKING), rows)
    assert workspace.holdings == {("GROWTH", BP): 1}
    run = workspace.run(pipeline(read(), SIDES, latest, *BOOKING[:2], load_holdings(purchaseDateSource="Day")))
    assert list(run.failures) == [2]


SCREEN = find_portfolios(screenOnly=True)
WAYS_TO_FIND_PORTFOLIOS = [
    BOOKING,
    (SCREEN, find_instruments(), find_portfolios(), load_holdings()),
    (find_instruments(), load_holdings(portfolioScope="Fund", portfolioCodeSource="Account")),
]


@pytest.mark.parametrize("steps", WAYS_TO_FIND_PORTFOLIOS)
def test_an_unknown_account_is_skipped_with_attention_and_reaches_the_set(workspace, left_out, steps):
    rows = positions(("GROWTH", APPLE, 1), (" GROWTH. ", BP, 2), ("x[1]-9", BP, 3), ("Other", BP, 4))
    run = workspace.run(pipeline(read(), *steps, ignorePortfolioCodes=["X[?]*", "OTHER", "GROWTH"]), rows)
    assert (run.status, run.counts) == ("Completed", {"loaded": 1, "skipped": 3})
    [sentence] = run.report.attention
    assert 'code "GROWTH.":' in sentence
    assert "ignorePortfolioCodes" in sentence
    assert left_out == [(None, "GROWTH.", LUIDS[BP], 2, True)]


def test_a_failed_row_of_an_unknown_account_is_no_failure_and_a_filtered_one_needs_no_attention(workspace, left_out):
    rows = positions(("GROWTH", APPLE, 1), ("BAD", BP, "x"), ("SHORT", BP, -1))
    run = workspace.run(pipeline(read(), processor("Filter", keepWhen="Qty gt 0"), *BOOKING), rows)
    assert (run.status, run.counts) == ("Completed", {"loaded": 1, "skipped": 2})
    assert 'code "BAD":' in run.report.attention[0]
    assert left_out == [(None, "BAD", LUIDS[BP], None, True), (None, "SHORT", LUIDS[BP], -1, True)]


def test_an_unknown_account_that_is_exported_needs_no_attention_but_reaches_the_set(workspace, left_out):
    steps = find_portfolios(writes=["ours", "others"]), write(reads=["others"]), find_instruments(reads=["ours"])
    run = workspace.run(pipeline(read(), *steps, load_holdings()), positions(("GROWTH", APPLE, 1), ("NEW", BP, 2)))
    assert (run.report.attention, [row["Account"] for row in workspace.exported()]) == ([], ["NEW"])
    assert left_out == [(None, "NEW", LUIDS[BP], 2, True)]


def test_attention_names_the_first_ten_unknown_accounts(workspace):
    rows = trades(("T", 1), *((f"T{at}", 1, f"N{at:02}") for at in reversed(range(12))))
    sink = load_trades(portfolioScope="Fund", portfolioCodeSource="Account")
    [sentence] = workspace.run(pipeline(read(), find_instruments(), sink), rows).report.attention
    assert ", ".join(f'"N{at:02}"' for at in range(10)) + " and 2 more" in sentence


def test_rows_that_are_set_aside_do_not_hide_that_no_record_is_ours(workspace):
    steps = SIDES, find_portfolios(**LONG), *BOOKING[1:]
    run = workspace.run(pipeline(read(), *steps), positions(("NEW", APPLE, 1), ("GROWTH", BP, -2)))
    assert "No record belongs to any of our portfolios" in run.messages
