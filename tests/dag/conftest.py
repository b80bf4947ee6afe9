import pytest


@pytest.fixture
def dags_of(desk):
    """`dags_of(definition, ...)` gives the DAGs by id. A dict of texts gives files by name."""
    from airflow_rcf import load_dataflows

    def load(*definitions, files=None, **dag_arguments):
        for name, content in ({f"{one['name']}.json": one for one in definitions} | (files or {})).items():
            desk.define(content, name)
        load_dataflows(desk.folder / "flows", namespace := {}, **dag_arguments)
        return {dag.dag_id: dag for dag in namespace.values()}

    return load
