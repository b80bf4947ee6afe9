"""Airflow's simple auth manager has no permissions for one DAG, so a stand-in gives them here."""

from types import SimpleNamespace

import pytest
from harness import pipeline, read, trades, write

from airflow_rcf.runtime.in_process import run_all


@pytest.mark.parametrize("name", ["report", "failed.csv"])
@pytest.mark.parametrize(
    ("dag_id", "entities", "status"),
    [("feed", {"RUN", "TASK_LOGS"}, 200), ("other", {"RUN", "TASK_LOGS"}, 403), ("feed", {"RUN"}, 403)],
)
def test_the_tab_needs_the_runs_and_logs_of_its_own_dag(workspace, monkeypatch, name, dag_id, entities, status):
    from airflow.api_fastapi.core_api import security
    from fastapi.testclient import TestClient

    from airflow_rcf.dag.tab.app import app

    def is_authorized_dag(method, access_entity, details, user):
        return details.id == dag_id and access_entity.name in entities

    monkeypatch.setattr(security, "get_auth_manager", lambda: SimpleNamespace(is_authorized_dag=is_authorized_dag))
    monkeypatch.setattr(security.DagModel, "get_team_name", lambda dag_id: None)
    monkeypatch.setitem(app.dependency_overrides, security.get_user, lambda: "someone")
    monkeypatch.setenv("AIRFLOW__RCF__STORE", str(workspace.book))
    workspace.put({"in.csv": trades(("T1", 5))})
    run_all(run := workspace.start(pipeline(read(), write())))
    query = {"run_id": run.folder.name, "dag_id": dag_id}
    assert TestClient(app).get(f"/feed/{name}", params=query).status_code == status
