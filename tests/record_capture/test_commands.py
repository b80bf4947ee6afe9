"""rcf convert, rcf pull, and a run against a tenant."""

import json

import pytest
from harness import APPLE, Workspace, pipeline, read, write

from airflow_rcf.cli import main as rcf
from airflow_rcf.runtime.load import find_definitions, load_dataflow
from scripts.demo import EXAMPLES, prepare_book

INSTANCES = "/horizon/api/integrations/instances"


def test_the_example_and_its_conversion_give_the_same_book(tmp_path, capsys):
    instance, converted = EXAMPLES / "fund_administrator/instance.json", tmp_path / "converted.json"
    assert rcf(["convert", str(instance)]) == 0
    converted.write_text(capsys.readouterr().out)
    books = []
    for path in (instance, converted):
        prepare_book((workspace := Workspace(tmp_path / path.stem)).book)
        assert rcf(["run", str(path), "--local", str(workspace.book)]) == 0
        books.append([workspace.table(name) for name in ("holdings", "instruments")])
    assert books[0] == books[1]
    assert len(books[0][0]) == 5


def test_a_conversion_keeps_tokens_numbers_and_the_row_limit(feed, capsys):
    instance = feed.define(feed.spec("Holdings"), additionalParameters=["row_limit: 20"], maxTaskRetries=3)
    mapping = feed.workspace.folder / "flows/mapping.json"
    mapping.write_text(mapping.read_text().replace('"USD"', "0.100000000000000001"))
    rcf(["convert", str(feed.workspace.define(instance))])
    text = capsys.readouterr().out
    details = json.loads(text)["details"]
    assert (details["rowLimit"], details["maxTaskRetries"], "controlFilename" in details) == (20, 3, False)
    assert "/acme/COBDATE:yyyy-MM-dd/POS_COBDATE:yyyyMMdd_*.csv" in text
    assert "0.100000000000000001" in text


@pytest.fixture
def drive(tenant):
    from fake_tenant.drive import put

    return lambda path, content: put(
        tenant, path, (content if isinstance(content, str) else json.dumps(content)).encode()
    )


@pytest.fixture
def instances(tenant, monkeypatch):
    """The tenant's integration instances, in replies that the SDK's models accept."""
    from fake_tenant import server
    from fake_tenant.checks import validate

    held = {}

    def listed(request):
        brief = [{k: v for k, v in one.items() if k not in ("postProcessTasks", "alertRules")} for one in held.values()]
        for one in brief:
            validate("IntegrationInstance", one, "horizon")
        return brief

    def add(name, type, details):
        trigger = {"type": "Time", "cronExpression": "0 0 2 * * ?", "timeZone": "UTC"}
        id = f"{len(held):036}"
        held[id] = {"id": id, "integrationType": type, "name": name, "description": name, "enabled": True}
        held[id] |= {"triggers": [trigger], "details": details, "postProcessTasks": [], "alertRules": []}

    monkeypatch.setattr(server, "ROUTES", list(server.ROUTES))
    server.route("GET", INSTANCES)(listed)
    server.route("GET", INSTANCES + "/{}", "IntegrationInstanceResponse", service="horizon")(lambda _, id: held[id])
    return add


def test_pull_brings_instances_ready_to_run_and_leaves_logins_behind(feed, drive, instances, tmp_path, capsys):
    drive("/acme/control.json", {"fileSpecs": [feed.spec("Holdings", SftpServer=2)]})
    drive("/acme/mapping.json", feed.mapping())
    logins = {"sftpConfiguration": {"password": "hunter22"}}
    instances("Acme / EOD", "rcf", {"driveRootFolder": "/acme", "controlFilename": "control.json", **logins})
    for _ in range(2):
        instances("../Trades", "integration-dataflow", pipeline(read(), write())["details"])
    instances("Prices", "bloomberg", {})
    folder = tmp_path / "pulled"
    assert rcf(["pull", str(folder)]) == 0
    pulled = {dataflow.id: dataflow for dataflow in map(load_dataflow, find_definitions(folder))}
    assert sorted(pulled) == ["Acme_EOD", "Trades", "Trades_3"]
    assert not any(dataflow.instance.enabled for dataflow in pulled.values())
    printed = capsys.readouterr().err
    assert all(words in printed for words in ("acme_eod_sftp_2", "sftpConfiguration", '"Prices" was left'))
    assert "hunter22" not in printed + "".join(path.read_text() for path in folder.rglob("*.json"))

    assert rcf(["pull", str(folder)]) == 0
    (mapping := folder / "Acme_EOD/mapping.json").write_text("edited")
    assert (rcf(["pull", str(folder)]), mapping.read_text()) == (2, "edited")
    assert rcf(["pull", str(folder), "--force"]) == 0


def test_pull_makes_an_instance_for_each_control_file_in_a_drive_folder(feed, drive, tmp_path):
    drive("/acme/eod.json", feed.spec("Holdings"))
    drive("/acme/mapping.json", feed.mapping())
    drive("/acme/notes.json", "not JSON")
    folder = tmp_path / "pulled"
    assert rcf(["pull", str(folder), "--drive", "/acme"]) == 0
    assert sorted(path.name for path in folder.rglob("*.json")) == [
        "acme_eod.instance.json",
        "eod.json",
        "mapping.json",
    ]
    assert rcf(["pull", str(folder), "--drive", "/elsewhere"]) == 2
    drive("/acme/eod.json", feed.spec("Holdings", MappingFile="../../escape.json"))
    assert rcf(["pull", str(folder), "--drive", "/acme", "--force"]) == 2
    assert not list(tmp_path.rglob("escape.json"))


def test_on_a_tenant_a_view_is_read_and_a_task_gets_the_fields_that_it_has(feed, tenant, drive):
    from fake_tenant.entities import define_task

    define_task(tenant, "Ops", "Fix", message="String", Workspace="String")
    tenant.database.executescript(f"CREATE TABLE Listed (Isin, Name); INSERT INTO Listed VALUES ('{APPLE}', 'Apple')")
    drive(f"/{feed.file}", feed.rows(("", APPLE, 1), ("", "XS0000000009", 1)))
    equity = {
        "InstrumentType": "Equity",
        "InstrumentNameSourceName": "IsinValue",
        "DomesticCurrencySourceName": "UsdValue",
    }
    mapping = feed.mapping(
        instruments={"InstrumentDefControls": [equity]},
        ValueMaps=[{"Name": "ListedMap", "View": "Listed", "InputColumn": "Isin", "OutputColumn": "Name"}],
        DQChecks=[feed.check("Listed", ("IsinValue InMapKeys ListedMap", "Pass"))],
    )
    spec = feed.spec("Instruments", WorkflowTaskScope="Ops", WorkflowTaskCode="Fix")
    assert feed.run(spec, mapping, is_local=False).counts == {"loaded": 1, "failed": 1}
    assert [task["fields"] for task in tenant.tasks] == [
        [{"name": "message", "value": 'Rule "Listed" failed: IsinValue is "XS0000000009".'}]
    ]


def test_on_a_tenant_metadata_goes_to_a_datasets_metadata_fields(feed, tenant, drive):
    kinds = {"Size": ("number", "Value"), "Note": ("string", "Metadata")}
    tenant.datasets["Acme", "Sizes"] = {
        "id": {"scope": "Acme", "code": "Sizes"},
        "displayName": "Sizes",
        "applicableEntityTypes": ["Instrument"],
        "fieldSchema": [
            {"fieldName": name, "dataTypeId": {"scope": "system", "code": type}, "category": category}
            for name, (type, category) in kinds.items()
        ],
    }
    control = {
        "RelationalDatasetDefinitionScope": "Acme",
        "RelationalDatasetDefinitionCode": "Sizes",
        "EntityTypeSourceName": "KindValue",
        "Identifiers": [{"IdentifierType": "ClientInternal", "IdentifierValueSourceName": "IsinValue"}],
        "ValueFieldsMap": {"Size": "QtyValue"},
        "MetaDataFieldsMap": {"Note": "NoteValue"},
    }
    drive(f"/{feed.file}", feed.rows(("", APPLE, 7, "", "Instrument", "checked")))
    feed.run(feed.spec("RelationalDatasets"), feed.mapping(RelationalDatasetsLoadControl=control), is_local=False)
    (point,) = tenant.data_points.values()
    assert (point["valueFields"], point["metaDataFields"]) == ({"Size": 7}, {"Note": "checked"})
