from decimal import Decimal

from harness import (
    csv,
    pipeline,
    processor,
    read,
    write,
)


def through(workspace, step, text, **config):
    run = workspace.run(pipeline(read(**config), step, write()), text)
    return run, workspace.exported()


def test_mappings_happen_at_once_and_keep_their_places(workspace):
    mappings = [
        {"source": "A", "target": "B"},
        {"source": "B", "target": "A"},
        {"source": "c", "target": "D", "transform": "trim"},
    ]
    step = processor("MapTransform", mappings=mappings, valueSources=[{"name": "E", "expression": "concat(C, D)"}])
    _, (row,) = through(workspace, step, csv("A,B,C,Z", "1,2, 3,4"))
    assert list(row.items()) == [("A", "2"), ("B", "1"), ("D", "3"), ("Z", "4"), ("E", " 33")]


def test_the_decimal_separator_applies_to_the_file_and_not_to_the_definition(workspace):
    sources = [{"name": "Rate", "value": "1.5"}, {"name": "Cost", "mathematicalExpression": "Qty * Rate"}]
    _, rows = through(
        workspace, processor("MapTransform", valueSources=sources), "Qty;X\n1.000,5;1\n", decimalSeparator=","
    )
    assert rows[0]["Cost"] == Decimal("1500.75")


def test_a_default_replaces_a_failed_value_with_a_warning(workspace):
    step = processor(
        "MapTransform", valueSources=[{"name": "N", "mathematicalExpression": "A * 1", "defaultValue": "0"}]
    )
    run, rows = through(workspace, step, csv("A,B", "x,1", ",1"))
    assert [row["N"] for row in rows] == ["0", "0"]
    assert [(one["outcome"], one["line"]) for one in run.problems] == [("warning", 2)]


def test_other_types_pass_through_in_place(workspace):
    tag = processor("MapTransform", recordTypeMappings=[{"recordType": "Big", "condition": "A gt 5"}])
    double = processor(
        "MapTransform",
        recordTypeFilter="big",
        passThroughUnmatched=True,
        recordExpansions=[{"tagField": "T", "emit": ["x", "y"]}],
    )
    workspace.run(pipeline(read(), tag, double, write()), csv("A,_Filtered", "1,", "7,", "2,", "9,true"))
    assert [(row["A"], row["T"]) for row in workspace.exported()] == [("1", None), ("7", "x"), ("7", "y"), ("2", None)]
