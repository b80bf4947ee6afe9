import json

import pytest
from harness import csv, find_instruments, find_portfolios, load_holdings, load_trades, pipeline, processor, read, write

from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError


def faults(workspace, definition):
    with pytest.raises(DefinitionError) as raised:
        load_dataflow(workspace.define(definition))
    return [str(one) for one in raised.value.diagnostics if one.is_error]


def test_every_fault_is_reported_at_once_with_its_line_and_the_nearest_name(workspace):
    definition = pipeline(
        read(encodng="cp1252", writes=["raw"]), processor("MapTransfrom"), write(reads=["rw"]), maxErrors=-1
    )
    lines = json.dumps(definition, indent=1).splitlines()
    found = faults(workspace, definition)
    for written, hint in (
        ("encodng", '"encoding"'),
        ("MapTransfrom", '"MapTransform"'),
        ("inputFlows", '"raw"'),
        ("maxErrors", "0"),
    ):
        line = next(at for at, text in enumerate(lines, 1) if written in text)
        assert any(f"feed.json:{line}: " in fault and hint in fault for fault in found), (written, found)
    assert len(found) == 4


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([read("/../secrets.csv"), write()], "leave its root"),
        ([write()], "nothing to read"),
        ([read(), write(continueAfterSink=True), write()], "write over"),
        ([read(), load_trades()], "needs a PortfolioResolver"),
        ([read(writes=["a"]), read(writes=["a"]), write()], "written twice"),
        (
            [read(writes=["a"]), processor("Merge", ["a", "c"], ["b"]), processor("Merge", ["b"], ["c"]), write()],
            "cycle",
        ),
        (
            [read(), processor("MapTransform", mappings=[{"source": "A", "target": "B"}]), write(columnOrder=["A"])],
            "renamed",
        ),
        ([read(), processor("Filter", keepWhen="A InMapKeys Nowhere"), write()], 'no value map "Nowhere"'),
        (
            [read(), find_portfolios(), find_instruments(writes=["known", "new"]), load_holdings(reads=["new"])],
            "zero all",
        ),
        ([read("/{{COBDATE:YYYYMMDD}}.csv"), write()], "not a date format"),
    ],
)
def test_definitions_that_are_refused(workspace, steps, why):
    assert why in "\n".join(faults(workspace, pipeline(*steps)))


@pytest.mark.parametrize("text", ["", "[]", "7", '{"tasks": 3}', '{"tasks": [{"processors": [4]}]}', '{"details": []}'])
def test_json_of_the_wrong_shape_gets_a_message(workspace, text):
    assert faults(workspace, text)


def test_the_other_dialect_pasted_from_a_web_page(workspace):
    steps = [
        {"ProcessorType": "fileexport", "Sequence": 2, "InputFlows": {"default": "raw"}, "Config": {
            "OutputFormat": "JSON", "DestinationType": "drive", "OutputPath": "/out.json", "delimiter": ""}},
        {"ProcessorType": "Ingest", "Sequence": 1, "OutputFlows": {"default": "raw"}, "Config": {
            "SourceType": "Drive", "path": "/COBDATE:yyyyMMdd_*.csv", "recordPath": "a/b"}},
    ]  # fmt: skip
    text = "\ufeff" + json.dumps({"Tasks": [{"Processors": steps}]}, indent="\xa0")
    assert workspace.run(text, {"20260302_a.csv": csv("A,B", "1,2")}).counts == {"loaded": 1}
    assert workspace.exported() == [{"A": "1", "B": "2"}]


def test_sinks_go_last_but_a_look_up_waits_for_what_changes_it(workspace):
    create = processor("UpsertInstrument", ["raw"], identifierMappings=[{"type": "Isin", "source": "Isin"}])
    steps = [read(writes=["raw"]), write(), create, find_portfolios(reads=["raw"]), find_instruments(), load_trades()]
    order = [step.name.removesuffix("-1") for step in load_dataflow(workspace.define(pipeline(*steps))).steps]
    assert order == [
        "Ingest",
        "PortfolioResolver",
        "SinkFile",
        "UpsertInstrument",
        "InstrumentResolver",
        "UpsertTransaction",
    ]


def test_warnings_for_records_that_go_nowhere(workspace):
    dataflow = load_dataflow(workspace.define(pipeline(read(), write(), processor("Merge"))))
    assert sorted(one.message.split()[1] for one in dataflow.warnings) == ["gets", "reads"]
