"""A Set zeroes what is filtered out, so no way of filtering may take an empty quantity for a small one."""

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


@pytest.mark.parametrize(
    ("config", "outcome"),
    [
        ({"keepWhen": "A gt 0"}, "failed"),
        ({"keepWhen": "A exists and A gt 0"}, "skipped"),
        ({"keepWhen": "A gt 0 and B eq 2"}, "skipped"),
        ({"rules": [{"when": "not A gt 0"}]}, "failed"),
        ({"rules": [{"when": "not A gt 0"}, {"when": "B eq 1"}]}, "skipped"),
    ],
)
def test_a_filter_does_not_take_an_empty_quantity_for_a_small_one(workspace, config, outcome):
    rows = csv("Account,Isin,A,B", ("GROWTH", APPLE, "", 1))
    run = workspace.run(
        pipeline(read(), processor("Filter", **config), *BOOKING[:2], load_holdings(unitsSource="A")), rows
    )
    assert run.counts == {outcome: 1}


def test_a_filter_on_an_optional_field_or_before_no_set_only_skips(workspace):
    rows = csv("Account,Isin,Qty,Note", ("GROWTH", APPLE, 1, 1), ("GROWTH", BP, 2, ""))
    run = workspace.run(pipeline(read(), processor("Filter", keepWhen="Note gt 0"), *BOOKING), rows)
    assert (run.status, run.counts) == ("Completed", {"loaded": 1, "skipped": 1})
    run = workspace.run(pipeline(read(), processor("Filter", keepWhen="Qty gt 0"), write()), csv("Qty,B", ",1"))
    assert run.counts == {"skipped": 1}


@pytest.mark.parametrize(
    "types",
    [
        [{"recordType": "Filtered", "condition": "not Qty gt 0"}],
        [{"recordType": "Long", "condition": "Qty gt 0"}, {"recordType": "Filtered"}],
    ],
)
def test_a_row_is_not_typed_as_filtered_only_for_want_of_a_quantity(workspace, types):
    rows = positions(("GROWTH", APPLE, 1), ("GROWTH", BP, ""), ("INCOME", APPLE, 2), ("INCOME", BP, 0))
    run = workspace.run(pipeline(read(), processor("MapTransform", recordTypeMappings=types), *BOOKING), rows)
    assert (run.failures, workspace.holdings) == ({3: "Qty is empty."}, {("INCOME", APPLE): 2})


def derive(*sources):
    return processor("MapTransform", valueSources=list(sources))


def flag(name, *cases, **more):
    return {"name": name, "logicalExpressions": [{"condition": when, "result": then} for when, then in cases], **more}


IS_OPEN = flag("IsOpen", ("Qty gt 0", "Y"), defaultValue="N")
RENAME = {"source": "IsOpen", "target": "Open"}
CLOSED_IS_FILTERED = [{"recordType": "Filtered", "condition": "IsOpen eq 'N'"}]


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
def test_a_flag_does_not_filter_a_row_out_only_for_want_of_a_quantity(workspace, steps):
    rows = positions(("GROWTH", APPLE, 1), ("GROWTH", BP, ""), ("INCOME", APPLE, 2), ("INCOME", BP, 0))
    run = workspace.run(pipeline(read(), *steps, *BOOKING), rows)
    assert (run.failures, workspace.holdings) == ({3: "Qty is empty."}, {("INCOME", APPLE): 2})


@pytest.mark.parametrize(
    "steps",
    [
        [derive({"name": "_Filtered", "expression": "not (Qty gt 0 and Qty exists)"})],
        [derive(flag("_Filtered", (f"Isin eq '{BP}'", "true"), ("Qty gt 0", "false"), ("", "true")))],
        [derive(IS_OPEN, {"name": "_Filtered", "expression": f"Isin eq '{BP}'"})],
        [derive(IS_OPEN), processor("Filter", keepWhen="IsOpen eq 'Y' and Qty exists")],
        [derive(IS_OPEN), processor("Filter", rules=[{"when": "IsOpen eq 'N'"}, {"when": f"Isin eq '{BP}'"}])],
        [derive({"name": "_Filtered", "expression": "Qty lt 0"}), processor("Filter", keepWhen="Qty exists")],
        [derive(IS_OPEN), derive({"name": "Qty", "expression": "Qty"}), processor("Filter", keepWhen="Qty exists")],
        [
            derive(flag("Qty", ("Qty gt 0", "Given")), {"name": "Given", "value": "1"}),
            processor("Filter", keepWhen="Qty exists"),
        ],
    ],
)
def test_a_flag_with_a_sound_reason_filters_out_a_row_with_no_quantity(workspace, steps):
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
    steps = derive(IS_OPEN), between, processor("Filter", keepWhen="IsOpen eq 'Y'")
    run = workspace.run(pipeline(read(), *steps, *BOOKING), positions(("GROWTH", APPLE, 1), ("GROWTH", BP, "")))
    assert (run.failures, workspace.holdings) == ({3: "Qty is empty."}, {})
