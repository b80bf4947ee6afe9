"""The sinks for quotes, entities, datasets, portfolio properties and tasks, on the local book."""

from decimal import Decimal

import pytest
from harness import APPLE, LUIDS, csv, find_instruments, find_portfolios, pipeline, processor, read, write

from airflow_rcf.runtime.load import load_dataflow
from airflow_rcf.settings.errors import DefinitionError

FIRMS = csv("Code,Name,Limit,Live", "F1,First,1.5,yes", "F2,Second,2,no", "F1,Other name,1.5,yes")


def sink(type, defaults):
    return lambda **config: processor(type, **defaults | config)


quotes = sink(
    "UpsertQuote", {"scope": "Px", "instrumentIdType": "isin", "instrumentIdSource": "Isin", "valueSource": "Mid"}
)
firms = sink(
    "UpsertLegalEntities",
    {"identifierScope": "Acme", "identifierType": "Firm", "identifierValueSource": "Code", "displayNameSource": "Name"},
)
brokers = sink(
    "UpsertCustomEntities",
    {"entityTypeName": "Broker", "identifiers": [{"scope": "Acme", "type": "Id", "source": "Code"}]},
)
COLUMNS = [{"name": "Code", "isKey": True}, {"name": "Limit", "type": "Decimal"}]
limits = sink(
    "UpsertRelationalDatasets",
    {"scope": "Acme", "code": "Limits", "entityType": "Portfolio", "columnDefinitions": COLUMNS},
)
tasks = sink(
    "Workflow",
    {
        "taskDefinitionScope": "Ops",
        "taskDefinitionCode": "Review",
        "fieldMappings": [{"source": "Limit", "target": "limit"}],
    },
)


def test_a_newer_file_amends_a_quote(workspace):
    files = {"a.csv": csv("Isin,Mid", "X,1", "Y,1", "Z,many"), "b.csv": csv("Isin,Mid", "X,2", "X,2.0", "Y,1")}
    outcome = workspace.run(pipeline(read("/*.csv"), quotes()), files)
    assert [(one["instrumentId"], one["value"], one["effectiveAt"]) for one in workspace.table("quotes")] == [
        ("X", 2, "2026-03-02T00:00:00Z"),
        ("Y", 1, "2026-03-02T00:00:00Z"),
    ]
    assert outcome.counts == {"loaded": 5, "failed": 1}


def test_two_values_for_one_quote_in_one_file_both_fail(workspace):
    outcome = workspace.run(pipeline(read(), quotes()), csv("Isin,Mid", "X,2", "Y,1", "X,3"))
    assert outcome.failures == dict.fromkeys(
        (2, 4), "The file has different values for this quote: /in.csv:2, /in.csv:4."
    )
    assert [one["instrumentId"] for one in workspace.table("quotes")] == ["Y"]


def test_a_newer_file_amends_a_data_point(workspace):
    files = {"a.csv": csv("Code,Limit", "F1,1"), "b.csv": csv("Code,Limit", "F1,2")}
    assert workspace.run(pipeline(read("/*.csv"), limits()), files).counts == {"loaded": 2}
    assert [str(one["values"]["Limit"]) for one in workspace.table("datasets")] == ["2"]


def test_a_quote_takes_the_resolver_s_luid(workspace):
    step = quotes(instrumentIdType="", instrumentIdSource="", providerSource="By")
    outcome = workspace.seed().run(
        pipeline(read(), find_instruments(), step), csv("Isin,Mid,By", (APPLE, 1, "six"), (APPLE, 1, "Us"))
    )
    assert [(one["instrumentId"], one["provider"]) for one in workspace.table("quotes")] == [(LUIDS[APPLE], "SIX")]
    assert list(outcome.failures) == [3]


def test_the_rows_of_a_legal_entity_share_its_verdict(workspace):
    step = firms(additionalIdentifiers=[{"scope": "Acme", "type": "Lei", "source": "Lei"}])
    outcome = workspace.run(
        pipeline(read(), step), csv("Code,Name,Lei", "F1,A,L1", "F2,B,L1", "F3,C,", "F2,B,L1", "F4,,")
    )
    assert sorted(outcome.failures) == [3, 5, 6]
    workspace.run(pipeline(read(), step), csv("Code,Name,Lei", "F1,Renamed,"))
    assert [(one["displayName"], list(one["identifiers"].values())) for one in workspace.table("legal-entities")] == [
        ("Renamed", ["F1", "L1"]),
        ("C", ["F3"]),
    ]


def test_a_custom_entity_s_fields_are_read_as_its_type_says(workspace):
    schema = [{"name": "limit", "type": "Decimal", "required": True}, {"name": "live", "type": "Boolean"}]
    outcome = workspace.run(pipeline(read(), brokers(fieldSchema=schema)), FIRMS + "F3,Third,,yes\nF.4,Fourth,1,no\n")
    assert sorted(outcome.failures) == [5, 6]
    workspace.run(
        pipeline(read(), brokers(fieldMappings=[{"source": "Limit", "target": "limit"}])), csv("Code,Limit", "F2,7")
    )
    assert [(one["displayName"], one["fields"]) for one in workspace.table("custom-entities")] == [
        ("F1", {"limit": Decimal("1.5"), "live": True}),
        ("F2", {"limit": 7}),
    ]
    outcome = workspace.run(pipeline(read(), brokers(fieldMappings=[{"source": "Limit", "target": "limits"}])), FIRMS)
    assert 'no field "limits". Did you mean "limit"?' in outcome.messages


@pytest.mark.parametrize("step", [brokers(createTypeIfNotExists=False), limits(createIfNotExists=False)])
def test_nothing_is_created_where_the_settings_forbid_it(workspace, step):
    outcome = workspace.run(pipeline(read(), step), FIRMS)
    assert (outcome.status, outcome.counts) == ("Errored", {"pending": 3})
    assert "There is no" in outcome.messages


def test_a_data_point_needs_its_keys_and_a_value(workspace):
    step = limits(effectiveAtSource="Day", effectiveAtDefault="2025-01-01")
    outcome = workspace.run(
        pipeline(read(), step), csv("Code,Limit,Day", "F1,1,", "F1,2,2025-02-01", ",3,", "F2,,", "F3,1,soon")
    )
    assert sorted(outcome.failures) == [4, 5, 6]
    assert [(one["effectiveAt"][:10], one["values"]) for one in workspace.table("datasets")] == [
        ("2025-01-01", {"Limit": 1}),
        ("2025-02-01", {"Limit": 2}),
    ]


def test_portfolio_properties_come_from_the_first_row(workspace):
    step = processor("UpsertPortfolioProperties", propertyMappings=[{"key": "Portfolio/Acme/Desk", "source": "Desk"}])
    outcome = workspace.seed().run(
        pipeline(read(), find_portfolios(), step), csv("Account,Desk", "GROWTH,A", "GROWTH,B", "THEIRS,C")
    )
    assert outcome.counts == {"loaded": 2, "skipped": 1}
    assert [one["properties"] for one in workspace.table("portfolios")] == [{"Portfolio/Acme/Desk": "A"}, {}]


def test_each_record_makes_one_task_for_each_run_date(workspace):
    flow = pipeline(
        read(), tasks(condition="Limit lt 2", dueDateOffset={"days": 1, "hours": 9}, dueDateField="due"), write()
    )
    workspace.run(flow, FIRMS)
    assert len(workspace.exported()) == 3
    workspace.run(flow, csv("Code,Limit", "F2,2", "F1,1.5", "F1,1.5"))
    assert [one["fields"] for one in workspace.table("tasks")] == [{"limit": "1.5", "due": "2026-03-03T09:00:00Z"}] * 2
    workspace.run(flow, FIRMS, run_date="2026-03-03")
    assert len(workspace.table("tasks")) == 4


def test_settings_that_the_api_has_no_place_for_are_warned_of(workspace):
    dataflow = load_dataflow(workspace.define(pipeline(read(), tasks(initialState="Open", dueDateOffset=2))))
    assert sum("has no place for" in str(warning) for warning in dataflow.warnings) == 2


@pytest.mark.parametrize(
    ("step", "complaint"),
    [
        (quotes(instrumentIdType="Ticker"), 'no quote with "Ticker"'),
        (quotes(instrumentIdSource=""), 'needs "instrumentIdSource"'),
        (
            firms(additionalIdentifiers=[{"scope": "Acme", "type": "Firm", "source": "X"}]),
            "already the main identifier",
        ),
        (firms(propertyMappings=[{"key": "Portfolio/A/B", "source": "X"}]), 'begin "LegalEntity/"'),
        (limits(columnDefinitions=COLUMNS[:1]), "a column that is not a key"),
        (limits(columnMappings=[{"source": "X", "target": "Limt"}]), 'Did you mean "Limit"'),
        (tasks(fieldMappings=[{"source": "X", "target": "a"}] * 2), '"a" is given twice'),
    ],
)
def test_bad_settings_are_refused_before_anything_runs(workspace, step, complaint):
    with pytest.raises(DefinitionError, match=complaint):
        workspace.run(pipeline(read(), step))
