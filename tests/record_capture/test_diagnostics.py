"""Faults are put down to the line of the control or mapping file, in its own words."""

import json
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from airflow_rcf.runtime.load import find_definitions, load_dataflow
from airflow_rcf.settings.errors import DefinitionError


def diagnostics(feed, specs=None, mapping=None, **details):
    """Each diagnostic as (file name, the text of its line, message, whether it is an error)."""
    path = feed.workspace.define(feed.define(feed.spec("Holdings") if specs is None else specs, mapping, **details))
    try:
        found = load_dataflow(path).warnings
    except DefinitionError as error:
        found = error.diagnostics
    lines = [Path(one.place.file).read_text().splitlines()[one.place.line - 1] for one in found]
    return [
        (Path(one.place.file).name, line, one.message, one.is_error) for one, line in zip(found, lines, strict=True)
    ]


def check(condition, result="Pass"):
    return {"DQChecks": [{"LogicalExpressions": [{"Condition": condition, "Result": result}]}]}


def holding_property(key):
    return {"holdings": {"Properties": [{"LusidPropertyName": key, "ValueSourceName": "QtyValue"}]}}


@pytest.mark.parametrize(
    ("changes", "line", "message"),
    [
        (
            {"holdings": {"QuantitySourceName": "QtyVale"}},
            "QtyVale",
            'no value source "QtyVale". Did you mean "QtyValue"',
        ),
        ({"holdings": {"CostSource": "QtyValue"}}, "CostSource", 'Did you mean "CostSourceName"?'),
        ({"holdings": {"QuantitySourceName": ""}}, "HoldingsLoadControl", 'needs "QuantitySourceName"'),
        ({"holdings": {"DateFormats": ["DD/MM"]}}, "DateFormats", '"DateFormats": "DD/MM" is not'),
        (holding_property("Transaction/a/b"), "Transaction/a/b", 'begins "Holding/"'),
        ({"sources": [{"Name": "X", "ColumnReferences": ["QtyColum"]}]}, "ColumnRef", 'no column reference "QtyColum"'),
        ({"sources": [{"Name": "X", "MathematicalExpression": "Qty * 2"}]}, "Qty * 2", 'no value source "Qty"'),
        ({"sources": [{"Name": "QtyValue", "Value": "1"}]}, "QtyValue", "two value sources"),
        (check("Qty gt 1"), "Qty gt 1", 'no value source "Qty"'),
        (check("QtyValue gt"), "QtyValue gt", '"Condition": QtyValue gt ends too soon'),
        (check("QtyValue InMapKeys Sizes"), "Sizes", 'no value map "Sizes"'),
        (check("", "Skip"), "Skip", '"Result" cannot be "Skip"'),
        ({"ValueMaps": [{"Name": "M", "View": "V", "InputColumn": "A"}]}, "{", "outputColumn"),
        ({"CsvSeparator": "Colon"}, "Colon", '"CsvSeparator" cannot be "Colon"'),
    ],
)
def test_a_fault_in_a_mapping(feed, changes, line, message):
    ((file, text, words, is_error),) = diagnostics(feed, mapping=feed.mapping(**changes))
    assert (file, line in text, is_error) == ("mapping.json", True, True)
    assert message in words


@pytest.mark.parametrize(
    ("changes", "line", "message"),
    [
        ({"ImportTypes": ["Holding"]}, "ImportTypes", '"ImportTypes" cannot be "Holding"'),
        ({"ImportTypes": ["Quotes"]}, "ImportTypes", 'mapping.json needs "QuotesLoadControl"'),
        ({"MappingFile": "absent.json"}, "absent", "absent.json cannot be read"),
        ({"MappingFile": "../mapping.json"}, "..", "may leave its root"),
        ({"RenameAs": "../../x.csv"}, "..", "may leave its root"),
        ({"FileNameMask": "COBDATE:YYYY.csv"}, "YYYY", '"FileNameMask"'),
        ({"SftpServer": 1}, "SftpServer", '"sftpConnections" lists none'),
        ({"SftpSourceFolder": "/out"}, "{", 'needs "SftpServer"'),
        ({"ApiRetrievalType": "Enfusion", "ReportPath": "/r"}, "Enfusion", '"apiConnection"'),
        ({"WorkflowTaskScope": "Ops"}, "{", 'needs "WorkflowTaskCode"'),
        ({"ImportTypes": []}, "{", "anything to fetch or import"),
    ],
)
def test_a_fault_in_a_control_file(feed, changes, line, message):
    ((file, text, words, _),) = [one for one in diagnostics(feed, feed.spec("Holdings") | changes) if one[3]]
    assert (file, line in text) == ("control.json", True)
    assert message in words


def test_the_faults_of_all_the_files_come_together(feed):
    specs = [feed.spec("Holdings", Colour="red"), feed.spec("Holdings", MappingFile="other.json")]
    mappings = {"mapping.json": feed.mapping(**check("A gt 1")), "other.json": []}
    found = diagnostics(feed, specs, mappings, additionalParameters="row_limit:many")
    assert {file for file, *_ in found} == {"feed.json", "control.json", "mapping.json", "other.json"}


@pytest.mark.parametrize("junk", [None, 1, "text", [], [[]], {"Name": {}}])
def test_no_value_anywhere_gives_a_traceback(feed, junk):
    def spoilt(value):
        yield junk
        items = value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
        for key, item in items:
            for other in spoilt(item):
                yield value | {key: other} if isinstance(value, dict) else [other, *value[1:]]

    spec, mapping = feed.spec("Instruments", "Holdings"), feed.mapping(**check("QtyValue gt 1"))
    del mapping["TransactionsLoadControl"]
    found = [diagnostics(feed, [one], mapping) for one in spoilt(spec)]
    found += [diagnostics(feed, spec, {"mapping.json": one}) for one in spoilt(mapping)]
    assert {file for each in found for file, *_ in each} == {"control.json", "mapping.json"}


def test_what_is_accepted_and_does_nothing_says_so(feed):
    typo = {"Name": "X", "LogicalExpressions": [{"Result": "QtyyValue"}]}
    mapping = feed.mapping([typo], instruments={"UnderlyingInstrumentHandlingSourceName": "AnyValue"})
    (first, second) = diagnostics(feed, mapping=mapping)
    assert first[2:] == (
        'No value source is named "QtyyValue", so this result is that very text. Did you mean "QtyValue"?',
        False,
    )
    assert second[2:] == (
        '"UnderlyingInstrumentHandlingSourceName" has no effect here: its meaning is not published.',
        False,
    )


def test_an_aggregator_that_does_not_add_the_quantity_up_is_warned_of(feed):
    mapping = feed.mapping(
        holdings={"Aggregator": {"KeyValueSources": ["IsinValue"], "SumValueSources": ["NoteValue"]}}
    )
    ((_, line, message, _),) = diagnostics(feed, mapping=mapping)
    assert ("SumValueSources" in line, message.startswith("QtyValue is not added up")) == (True, True)


def test_only_the_instance_is_a_definition(feed):
    mapping = feed.mapping(ValueMaps=[{"Name": "DeskMap", "Map": {"Tasks": "T"}}])
    path = feed.workspace.define(feed.define([feed.spec("Holdings")], mapping))
    assert find_definitions(path.parent) == [path]
    with pytest.raises(DefinitionError, match="This is a control or mapping file"):
        load_dataflow(path.with_name("control.json"))
    path.write_text(json.dumps(json.loads(path.read_text()) | {"integrationType": "bloomberg"}))
    with pytest.raises(DefinitionError, match=r'feed\.json:1: "integrationType" cannot be "bloomberg"'):
        load_dataflow(path)


def test_details_alone_will_do_and_may_pin_the_dates(feed):
    dataflow = load_dataflow(feed.workspace.define(feed.define(feed.spec("Holdings"), runDate="2026-02-27")["details"]))
    assert dataflow.dates(datetime.now(UTC)).run_date == date(2026, 2, 27)
    assert len(dataflow.warnings) == 1


def test_a_run_keeps_the_mapping_that_it_started_with(feed):
    dataflow = load_dataflow(path := feed.workspace.define(feed.define(feed.spec("Holdings"))))
    path.with_name("mapping.json").unlink()
    assert load_dataflow(path, dataflow.documents.texts).graph == dataflow.graph
