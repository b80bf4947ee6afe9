"""MapTransform, DQCheck, Merge, Deduplication and Python."""

from decimal import Decimal

import polars as pl
import pytest
from harness import (
    APPLE,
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


def through(desk, step, text, **config):
    run = desk.run(pipeline(read(**config), step, write()), text)
    return run, desk.exported()


def test_mappings_happen_at_once_and_keep_their_places(desk):
    mappings = [
        {"source": "A", "target": "B"},
        {"source": "B", "target": "A"},
        {"source": "c", "target": "D", "transform": "trim"},
    ]
    step = processor("MapTransform", mappings=mappings, valueSources=[{"name": "E", "expression": "concat(C, D)"}])
    _, (row,) = through(desk, step, csv("A,B,C,Z", "1,2, 3,4"))
    assert list(row.items()) == [("A", "2"), ("B", "1"), ("D", "3"), ("Z", "4"), ("E", " 33")]


def test_the_decimal_separator_applies_to_the_file_and_not_to_the_definition(desk):
    sources = [{"name": "Rate", "value": "1.5"}, {"name": "Cost", "mathematicalExpression": "Qty * Rate"}]
    _, rows = through(desk, processor("MapTransform", valueSources=sources), "Qty;X\n1.000,5;1\n", decimalSeparator=",")
    assert rows[0]["Cost"] == Decimal("1500.75")


def test_a_default_replaces_a_failed_value_with_a_warning(desk):
    step = processor(
        "MapTransform", valueSources=[{"name": "N", "mathematicalExpression": "A * 1", "defaultValue": "0"}]
    )
    run, rows = through(desk, step, csv("A,B", "x,1", ",1"))
    assert [row["N"] for row in rows] == ["0", "0"]
    assert [(one["outcome"], one["line"]) for one in run.problems] == [("warning", 2)]


def test_other_types_pass_through_in_place(desk):
    tag = processor("MapTransform", recordTypeMappings=[{"recordType": "Big", "condition": "A gt 5"}])
    double = processor(
        "MapTransform",
        recordTypeFilter="big",
        passThroughUnmatched=True,
        recordExpansions=[{"tagField": "T", "emit": ["x", "y"]}],
    )
    desk.run(pipeline(read(), tag, double, write()), csv("A,_Filtered", "1,", "7,", "2,", "9,true"))
    assert [(row["A"], row["T"]) for row in desk.exported()] == [("1", None), ("7", "x"), ("7", "y"), ("2", None)]


def test_failed_records_also_leave_by_their_own_output(desk):
    rules = [{"name": "size", "check": "Range", "field": "A", "max": 5}, {"check": "UniqueInBatch", "field": "B"}]
    steps = [processor("DQCheck", writes=["good", "bad"], rules=rules), write(), write("/bad.json", reads=["bad"])]
    run = desk.run(pipeline(read(rowIdentifierField="B"), *steps), csv("A,B", "1,p", "9,q", ",p", ",r"))
    assert run.failures == {
        3: '[q] Rule "size" failed: A "9" is not at most 5.',
        4: '[p] Rule "UniqueInBatch" failed: B "p" has come before.',
    }
    assert [row["_DQErrors"][:9] for row in desk.exported("bad.json")] == ['Rule "siz', 'Rule "Uni']


def test_behind_a_merge_a_field_must_come_from_some_file(desk):
    steps = [read("/a.csv", writes=["a"]), read("/b.csv", writes=["b"]), processor("Merge", ["a", "b"])]
    files = {"a.csv": csv("Key,Left", "1,l"), "b.csv": csv("KEY,Right", "2,r")}
    assert desk.run(pipeline(*steps, write(columnOrder=["key", "Right"])), files).counts == {"loaded": 2}
    assert '"Right"' in desk.run(pipeline(*steps, write(columnOrder=["Rihgt"]))).report.errors[0]


@pytest.mark.parametrize("versions", [("9", "10", "2"), ("2-Feb-2026", "1-Mar-2026", "3-Jan-2026"), ("v9", "v10", "a")])
def test_deduplication_ranks_numbers_and_dates_as_such(desk, versions):
    step = processor("Deduplication", keyFields=["K"], orderBy="V", keep="Last")
    run, rows = through(desk, step, csv("K,V", *(("k", version) for version in versions), ",x", ",x"))
    assert [row["V"] for row in rows] == [versions[1], "x", "x"]
    assert run.counts == {"loaded": 3, "skipped": 2}


def test_deduplication_does_not_choose_when_a_version_is_lost(desk):
    steps = [
        processor("DQCheck", rules=[{"check": "Required", "field": "V"}]),
        processor("Deduplication", keyFields=["K"]),
    ]
    assert desk.run(pipeline(read(), *steps, write()), csv("K,V", "a,1", "a,", "b,1")).counts == {
        "loaded": 1,
        "failed": 1,
        "pending": 1,
    }


def with_pandas(frame, factor):
    frame = frame[frame["A"] != "skip"].assign(Scaled=lambda rows: rows["B"].astype(float) * float(factor))
    return frame.assign(_Error=frame["A"].where(frame["A"] == "bad")).drop(columns="B")


def with_polars(frame: pl.DataFrame):
    return pl.concat([frame, frame.head(1)]).with_columns(pl.col("Account").str.to_uppercase())


def losing_track(frame):
    return frame[["A"]]


def test_a_python_step_keeps_the_accounting(desk):
    step = processor("Python", function=f"{__name__}:with_pandas", parameters={"factor": 0.5})
    run, rows = through(desk, step, csv("A,B", "007,0.2", "skip,1", "bad,1"))
    assert (run.counts, run.failures) == ({"loaded": 1, "skipped": 1, "failed": 1}, {4: "bad"})
    assert rows == [{"A": "007", "Scaled": Decimal("0.1")}]
    run = desk.run(pipeline(read(), processor("Python", function=f"{__name__}:losing_track"), write()))
    assert (run.counts, "_Record" in run.said) == ({"pending": 3}, True)


def test_a_row_that_a_python_step_returns_twice_is_two_legs(desk):
    step = processor("Python", function=f"{__name__}:with_polars")
    desk.run(pipeline(read(), step, *BOOKING), positions(("growth", APPLE, 1)))
    assert desk.held == {("GROWTH", APPLE): 2}


def with_accounts(frame):
    return frame.assign(Account=frame["Account"].replace("OLD", "GROWTH").ffill())


def with_whole_numbers(frame):
    return frame.assign(Qty=frame["Qty"].map(int))


@pytest.mark.parametrize(
    ("function", "account", "status", "loaded"),
    [
        ("with_accounts", "OTHER", "Completed", {"GROWTH", "INCOME"}),
        ("with_accounts", "OLD", "Errored", {"INCOME"}),
        ("with_accounts", "", "Errored", {"GROWTH"}),
        ("with_whole_numbers", "OTHER", "Errored", set()),
    ],
)
def test_a_python_step_tells_whose_a_lost_row_is_if_it_can(desk, function, account, status, loaded):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    definition = pipeline(read(), check, processor("Python", function=f"{__name__}:{function}"), *BOOKING)
    run = desk.run(definition, positions(("GROWTH", APPLE, 1), ("INCOME", APPLE, 2), (account, BP, "")))
    assert (run.status, {code for code, _ in desk.held}) == (status, loaded)


def test_a_portfolio_of_filtered_zeroes_is_emptied_behind_a_python_step(desk):
    steps = [processor("Filter", keepWhen="Qty neq 0"), processor("Python", function=f"{__name__}:with_accounts")]
    for units in (1, 0):
        desk.run(pipeline(read(), *steps, *BOOKING), positions(("OLD", APPLE, units), ("INCOME", APPLE, 2)))
    assert desk.held == {("INCOME", APPLE): 2}


def test_a_row_that_may_be_in_any_group_holds_all_and_says_so(desk):
    definition = pipeline(read(), processor("Deduplication", keyFields=["K"]), write(), maxErrors=1)
    run = desk.run(definition, csv("K,V", "a,1", "b,2,3"))
    assert (run.status, run.counts) == ("Errored", {"failed": 1, "pending": 1})


def test_all_is_held_back_if_a_lost_row_would_have_changed_anothers_account(desk):
    check = processor("DQCheck", rules=[{"check": "Required", "field": "Qty"}])
    definition = pipeline(read(), check, processor("Python", function=f"{__name__}:with_accounts"), *BOOKING)
    run = desk.run(definition, positions(("GROWTH", APPLE, 1), ("INCOME", APPLE, ""), ("", BP, 5)))
    assert (run.status, desk.held) == ("Errored", {})
