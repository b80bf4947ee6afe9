"""A Set does not zero a holding whose row was filtered out, unless that row states a zero."""

import pytest
from harness import (
    APPLE,
    BEFORE,
    BP,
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

BOOKING = (find_portfolios(), find_instruments(), load_holdings())


def assert_growth_is_held_back(workspace, *steps):
    """The book has GROWTH's BP, whose row now has no quantity."""
    rows = positions(("GROWTH", APPLE, 10), ("GROWTH", BP, ""), ("INCOME", APPLE, 30), ("INCOME", BP, 0))
    run = workspace.run(pipeline(read(), *steps, *BOOKING), rows)
    assert (run.status, run.failures, "Fund/GROWTH" in run.messages) == ("Errored", {}, True)
    assert workspace.holdings == BEFORE | {("INCOME", APPLE): 30}


@pytest.mark.usefixtures("yesterdays_holdings")
@pytest.mark.parametrize(
    "config",
    [{"keepWhen": "Qty gt 0"}, {"keepWhen": "Qty exists and Qty gt 0"}, {"rules": [{"when": "not Qty gt 0"}]}],
)
def test_a_filter_does_not_zero_a_holding_for_want_of_a_quantity(workspace, config):
    assert_growth_is_held_back(workspace, processor("Filter", **config))


def test_a_filter_that_zeroes_nothing_only_skips(workspace):
    rows = csv("Account,Isin,Qty,Note", ("GROWTH", APPLE, 1, 1), ("GROWTH", BP, 2, ""))
    run = workspace.run(pipeline(read(), processor("Filter", keepWhen="Note gt 0"), *BOOKING), rows)
    assert (run.status, run.counts) == ("Completed", {"loaded": 1, "skipped": 1})
    run = workspace.run(pipeline(read(), processor("Filter", keepWhen="Qty gt 0"), write()), csv("Qty,B", ",1"))
    assert run.counts == {"skipped": 1}


@pytest.mark.usefixtures("yesterdays_holdings")
@pytest.mark.parametrize(
    "types",
    [
        [{"recordType": "Filtered", "condition": "not Qty gt 0"}],
        [{"recordType": "Long", "condition": "Qty gt 0"}, {"recordType": "Filtered"}],
    ],
)
def test_a_record_type_does_not_zero_a_holding_for_want_of_a_quantity(workspace, types):
    assert_growth_is_held_back(workspace, processor("MapTransform", recordTypeMappings=types))


def derive(*sources):
    return processor("MapTransform", valueSources=list(sources))


def flag(name, *cases, **more):
    return {"name": name, "logicalExpressions": [{"condition": when, "result": then} for when, then in cases], **more}


IS_OPEN = flag("IsOpen", ("Qty gt 0", "Y"), defaultValue="N")
RENAME = {"source": "IsOpen", "target": "Open"}
CLOSED_IS_FILTERED = [{"recordType": "Filtered", "condition": "IsOpen eq 'N'"}]


@pytest.mark.usefixtures("yesterdays_holdings")
@pytest.mark.parametrize(
    "steps",
    [
        [derive({"name": "_Filtered", "expression": "not Qty gt 0"})],
        [derive(flag("_Filtered", ("Qty gt 0", "false"), ("", "true")))],
        [derive(IS_OPEN, {"name": "_Filtered", "expression": "IsOpen eq 'N'"})],
        [derive(IS_OPEN), derive({"name": "_Filtered", "expression": "IsOpen eq 'N'"})],
        [derive(IS_OPEN), processor("Filter", keepWhen="IsOpen eq 'Y'")],
        [derive(IS_OPEN), processor("MapTransform", mappings=[RENAME]), processor("Filter", keepWhen="Open eq 'Y'")],
        [derive(IS_OPEN), processor("MapTransform", recordTypeMappings=CLOSED_IS_FILTERED)],
    ],
)
def test_a_flag_does_not_zero_a_holding_for_want_of_a_quantity(workspace, steps):
    assert_growth_is_held_back(workspace, *steps)


def test_a_row_with_no_quantity_is_filtered_out_quietly_if_the_book_has_no_such_holding(workspace):
    steps = derive(IS_OPEN), processor("Filter", keepWhen="IsOpen eq 'Y'")
    run = workspace.run(pipeline(read(), *steps, *BOOKING), positions(("GROWTH", APPLE, 1), ("GROWTH", BP, "")))
    assert (run.status, run.counts) == ("Completed", {"loaded": 1, "skipped": 1})


def test_a_flag_keeps_its_value_for_a_row_that_is_not_filtered_out(workspace):
    sign = flag("Sign", ("Long gt 0", "1"), ("", "-1"))
    units = {"name": "Qty", "expression": "coalesce(Long, Short) * Sign"}
    steps = derive(sign), processor("Filter", keepWhen="Sign neq 0"), derive(units)
    rows = csv("Account,Isin,Long,Short", ("GROWTH", APPLE, 1, ""), ("GROWTH", BP, "", 2))
    assert workspace.run(pipeline(read(), *steps, *BOOKING), rows).problems == []
    assert workspace.holdings == {("GROWTH", APPLE): 1, ("GROWTH", BP): -2}


def unchanged(frame):
    return frame


@pytest.mark.usefixtures("yesterdays_holdings")
@pytest.mark.parametrize(
    "between",
    [
        processor("Python", function=f"{__name__}:unchanged"),
        processor("Merge", strategy="GroupByKey", mergeKeyField="Isin"),
        processor("Aggregate", keyFields=["Account", "Isin"], sumFields=["Qty"]),
        write(continueAfterSink=True),
    ],
)
def test_the_steps_between_a_flag_and_its_filter_change_nothing(workspace, between):
    assert_growth_is_held_back(workspace, derive(IS_OPEN), between, processor("Filter", keepWhen="IsOpen eq 'Y'"))
