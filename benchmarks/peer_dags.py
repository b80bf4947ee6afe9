"""Builds the DAGs in a folder one way, and prints a checksum of their ids, tasks and edges."""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any


def step(**settings: Any) -> None:
    """Stands for a processor."""


def by_rcf(folder: Path, namespace: dict[str, Any]) -> None:
    from airflow_rcf import load_dataflows

    load_dataflows(folder / "json", namespace)


def by_dag_factory(folder: Path, namespace: dict[str, Any]) -> None:
    from dagfactory import load_yaml_dags  # type: ignore[import-untyped]

    load_yaml_dags(namespace, dags_folder=str(folder / "yaml"))


def by_hand(folder: Path, namespace: dict[str, Any]) -> None:
    from airflow.providers.standard.operators.python import PythonOperator
    from airflow.sdk import DAG, TaskGroup, chain

    for dag_id, plan in json.loads((folder / "plans.json").read_text()).items():
        with DAG(dag_id, schedule=plan["schedule"], params=plan["params"], max_active_runs=1) as dag:
            start, report = (PythonOperator(task_id=name, python_callable=step) for name in ("start", "report"))
            with TaskGroup("trades"):
                steps = [
                    PythonOperator(task_id=id, python_callable=step, op_kwargs=c) for id, c in plan["steps"].items()
                ]
            chain(start, *steps, report)
        namespace[dag_id] = dag


if __name__ == "__main__":
    found: dict[str, Any] = {}
    {"rcf": by_rcf, "dag-factory": by_dag_factory, "hand": by_hand}[sys.argv[1]](Path(sys.argv[2]), found)
    shape = sorted(
        (task.dag_id, task.task_id, *task.downstream_task_ids) for dag in found.values() for task in dag.tasks
    )
    print(len(found), hashlib.sha256(repr(shape).encode()).hexdigest())
