import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from harness import find_instruments, find_portfolios, load_trades, pipeline, processor, read, write

GOOD = pipeline(read(), write()) | {"name": "good"}
DAILY = {"triggers": [{"cronExpression": "0 6 * * *"}]}


def serialised(dag):
    from airflow.serialization.serialized_objects import DagSerialization

    return DagSerialization.to_json(dag)


def test_a_broken_definition_hides_no_other_and_shows_its_file_and_line(dags_of):
    dags = dags_of(GOOD, files={"bad.json": '{"tasks": [\n'})
    assert set(dags) == {"good", "broken_bad"}
    assert "bad.json:2: This is not valid JSON" in dags["broken_bad"].description
    assert "broken" in dags["broken_bad"].tags
    assert all(map(serialised, dags.values()))


@pytest.mark.parametrize(
    "text", ['[{"tasks": []}]', '{"tasks": N}'.replace("N", "9" * 5000), '{"tasks": 1, "triggers": [1]}']
)
def test_no_kind_of_nonsense_hides_a_good_definition(dags_of, text):
    assert sorted("broken" in dag.tags for dag in dags_of(GOOD, files={"bad.json": text}).values()) == [False, True]


def test_a_definition_that_breaks_keeps_its_id_and_schedule(dags_of):
    (dag,) = dags_of(pipeline(read(pth="x"), write(), mailTo="ops@example.test") | DAILY).values()
    assert (dag.dag_id, dag.dag_display_name, dag.timetable.summary) == ("feed", "BROKEN: feed", "0 6 * * *")
    assert 'Did you mean "path"?' in dag.doc_md


def test_a_broken_definition_that_is_due_fails_and_mails(run_dag, smtp):
    run = run_dag(pipeline(read(pth="x"), write(), mailTo="broken@example.test"))
    (mail,) = smtp.sent_to("broken@example.test")
    assert run.state == "failed"
    assert 'has no setting "pth"' in mail.get_content()


def test_of_two_definitions_with_one_id_neither_runs(dags_of):
    dags = dags_of(GOOD, pipeline(read(), write()), files={"good copy.json": GOOD})
    assert {id for id, dag in dags.items() if "broken" not in dag.tags} == {"feed"}
    assert "good copy.json:2" in dags["good"].description
    assert "good.json:2" in dags["broken_good"].description


def test_a_task_builds_only_its_own_dag(dags_of, monkeypatch):
    monkeypatch.setenv("_AIRFLOW_PARSING_CONTEXT_DAG_ID", "good")
    assert set(dags_of(GOOD, pipeline(read(), write()), files={"bad.json": '{"tasks": ['})) == {"good"}


def test_dag_arguments_add_to_ours(dags_of):
    dag = dags_of(GOOD, tags=["ops"], on_failure_callback=print, params={"x": 1}, default_args={"retries": 4})["good"]
    assert dag.tags == {"rcf", "ops"}
    assert (len(dag.on_failure_callback), dag.task_dict["start"].retries) == (2, 4)
    loading = {"run_date", "file_date", "row_limit", "force", "dry_run", "replay", "reason"}
    assert {"x", *loading, "approve", "portfolio", "undo", "history"} == set(dag.params)


def test_the_pages_show_the_description_and_settings_as_text_and_no_secret(dags_of):
    auth = {"type": "ApiKey", "key": "typed-key"}
    url = "https://me:typed-password@x.test/a?token=typed-token&day={{SECRET:vault_id}}"
    source = read(url, sourceType="Api", auth=auth, headers={"X-Desk": "typed-header"}, rowIdentifierField="Ref")
    dag = dags_of(pipeline(source, write()) | {"description": "<b>Trades</b> from notes.md"})["feed"]
    assert dag.doc_md.startswith(r"\<b\>Trades")
    shown = json.loads(dag.task_dict["load.Ingest-1"].doc_md)
    assert (shown["rowIdentifierField"], shown["auth"]) == ("Ref", {"type": "ApiKey", "key": "***"})
    assert not [secret for secret in ("typed-", "vault_id") if secret in serialised(dag)]


def test_parsing_opens_no_socket_or_database_and_runs_no_query(workspace):
    """A Polars query before a fork deadlocks the task, and starts the threads that this looks for."""
    steps = (read(fileAvailabilityMarker="ok"), find_portfolios(), find_instruments(), load_trades())
    mapping = processor("MapTransform", valueSources=[{"name": "Net", "expression": "Qty * 2"}])
    folder = workspace.define(pipeline(steps[0], mapping, *steps[1:]) | DAILY).parent
    script = f"""
import pathlib, sys
import airflow_rcf.dag.plugin
assert "polars" not in sys.modules
calls = ("socket.connect", "socket.getaddrinfo", "sqlite3.connect")
sys.addaudithook(lambda event, _: event in calls and sys.exit(event))
from airflow_rcf import load_dataflows
load_dataflows({str(folder)!r}, found := {{}})
assert "broken" not in found["dag feed"].tags
assert not {{"duckdb", "pandas", "pyarrow", "boto3", "paramiko"}} & set(sys.modules)
assert not [path for path in pathlib.Path("/proc/self/task").glob("*/comm") if "polars-0" in path.read_text()]
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def importer(monkeypatch):
    from airflow.sdk.importers.base import reset_importer_registry

    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_IMPORTER_CONFIGS", '["airflow_rcf.dag.importer.DataflowImporter"]')
    reset_importer_registry()
    yield
    reset_importer_registry()


@pytest.mark.usefixtures("importer")
def test_the_json_importer_gives_each_broken_file_its_own_import_error(workspace):
    from airflow.dag_processing.dagbag import DagBag

    folder = workspace.define(GOOD, "good.json").parent
    others = {"bad.json": '{"tasks": [\n', "data.json": "[1]", "old.json": GOOD, ".airflowignore": "old.json"}
    for name, content in (others | dict.fromkeys(("a.json", "b.json"), pipeline(read(), write()))).items():
        workspace.define(content, name)
    bag = DagBag(folder, bundle_path=folder)
    assert set(bag.dags) == {"good"}
    assert bag.dags["good"].fileloc == str(folder / "good.json")
    assert set(bag.import_errors) == {"bad.json", "a.json", "b.json"}
    assert "bad.json:2" in bag.import_errors["bad.json"]
    assert "b.json" in bag.import_errors["a.json"]


@pytest.mark.parametrize("key", ["passphrase", "privateKey", "signingKey"])
def test_the_code_tab_hides_typed_secrets(key):
    from airflow_rcf.dag.importer import DataflowImporter

    source = SimpleNamespace(read_text=lambda: f'{{\n"{key}": "open \\" sesame",\n"keyField": "Ref"}}')
    assert DataflowImporter().get_source_code(source).source_code == f'{{\n"{key}": "***",\n"keyField": "Ref"}}'
