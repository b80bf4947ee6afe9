import pytest
from harness import pipeline, processor, read, write

from airflow_rcf.settings.errors import DefinitionError

SECTORS = "SELECT * FROM (VALUES ('A', 'Tech', 1.250), ('B', 'Oil', 2), ('C', 'Food', 3)) AS t (isin, sector, weight)"


@pytest.fixture
def query(postgres):
    return lambda sql, **config: processor(
        "Query", databaseType="Postgres", credentialsKey=postgres.id, query=sql, **config
    )


def test_rows_become_typed_records(workspace, query):
    ran = workspace.run(pipeline(query(SECTORS, recordType="Meta"), write(recordTypeFilter="Meta")))
    assert (ran.counts, workspace.exported()[0]) == ({"loaded": 3}, {"isin": "A", "sector": "Tech", "weight": "1.250"})


def test_an_input_flow_gives_the_parameters(workspace, query):
    dynamic = [{"paramName": "isins", "sourceField": "ISIN", "distinct": True, "batchSize": 1}]
    asking = query(
        f"{SECTORS} WHERE isin = ANY(@isins) AND sector <> @no",
        reads=["trades"],
        dynamicParameters=dynamic,
        staticParameters=[{"key": "no", "value": "Oil"}],
    )
    workspace.run(pipeline(read() | {"outputFlows": ["trades"]}, asking, write()), "Isin\nC\nB\nA\nC\n")
    assert [row["sector"] for row in workspace.exported()] == ["Food", "Tech"]


def test_too_many_rows_write_nothing(workspace, query):
    ran = workspace.run(pipeline(query(SECTORS, maxRows=2), write()))
    assert "more than 2 rows" in ran.messages
    assert not (workspace.drive / "out.json").exists()


def test_a_column_that_the_result_lacks_is_named(workspace, query):
    ran = workspace.run(pipeline(query(SECTORS), write(columnOrder=["sectr"])))
    assert (ran.status, '"sector"' in ran.messages) == ("Errored", True)


def test_dynamic_parameters_need_an_input_flow(workspace, query):
    ran = workspace.run(pipeline(query("SELECT @a", dynamicParameters=[{"paramName": "a", "sourceField": "A"}])))
    assert "inputFlows" in ran.messages


def test_only_a_database_can_be_queried(workspace):
    with pytest.raises(DefinitionError, match="Luminesce, Postgres, Snowflake"):
        workspace.run(pipeline(processor("Query", databaseType="S3", query="SELECT 1")))
