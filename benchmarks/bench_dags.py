"""Parsing many definitions beside dag-factory and plain Python, and a task's cost beside an empty one's."""

import json
import statistics
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

from benchmarks.race import Contender, race, script
from scripts.demo import EXAMPLES, example_airflow

PYTHON = {
    "operator": "airflow.providers.standard.operators.python.PythonOperator",
    "python_callable": "benchmarks.peer_dags.step",
}
PARAMS = {"run_date": "", "file_date": "", "row_limit": 0, "force": False, "dry_run": False, "replay": ""}
EMPTY_DAG = """from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG

with DAG("empty"):
    PythonOperator(task_id="first", python_callable=lambda: None) >> PythonOperator(
        task_id="second", python_callable=lambda: None
    )
"""


def write_definitions(folder: Path, count: int) -> None:
    """The example of six processors, each with its own name and schedule, in all three forms."""
    example, plans = json.loads((EXAMPLES / "broker_trades.json").read_text()), {}
    steps = {f"{one['processorType']}-1": one["config"] for one in example["details"]["tasks"][0]["processors"]}
    for kind in ("json", "yaml"):
        (folder / kind).mkdir()
    for at in range(count):
        name, cron = f"feed_{at}", f"{at % 60} {at // 60} * * 1-5"
        definition = example | {"name": name, "triggers": [{"cronExpression": cron}]}
        (folder / f"json/{name}.json").write_text(json.dumps(definition, indent=1))
        tasks: dict[str, Any] = {"start": PYTHON, "report": PYTHON | {"dependencies": [[*steps][-1]]}}
        for before, id in pairwise(["start", *steps]):
            tasks[id] = PYTHON | {"op_kwargs": steps[id], "task_group_name": "trades", "dependencies": [before]}
        dag = {"schedule": cron, "params": PARAMS, "max_active_runs": 1, "start_date": "2026-01-01"}
        dag |= {"task_groups": {"trades": {"tooltip": "trades"}}, "tasks": tasks}
        (folder / f"yaml/{name}.yml").write_text(yaml.safe_dump({name: dag}))
        plans[name] = {"schedule": cron, "params": PARAMS, "steps": steps}
    (folder / "plans.json").write_text(json.dumps(plans))


def time_tasks(folder: Path, runs: int) -> None:
    """As Airflow records them, which includes parsing the DAG file. The first run warms the workers."""
    header, first, *_ = (EXAMPLES / "data/broker_trades.csv").read_text().splitlines()
    (folder / "json/data").mkdir()
    (folder / "json/data/broker_trades.csv").write_text("\n".join([header, *(f"{at}{first}" for at in range(1000))]))
    (dags := folder / "dags").mkdir()
    (dags / "empty.py").write_text(EMPTY_DAG)
    loader = "from airflow_rcf import load_dataflows\nload_dataflows('../json', globals())  # Airflow DAGs\n"
    (dags / "loader.py").write_text(loader)
    airflow, seconds = example_airflow(folder), defaultdict(list)
    airflow.env |= {
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    }
    with airflow.running():
        for dag_id in ("feed_0", "empty") * (runs + 1):
            run_id = airflow.trigger(dag_id)
            airflow.api("PATCH", f"dags/{dag_id}", {"is_paused": False})
            if airflow.final_state(dag_id, run_id) != "success":
                raise SystemExit(f"{dag_id} failed.")
            for task in airflow.api("GET", f"dags/{dag_id}/dagRuns/{run_id}/taskInstances")["task_instances"]:
                seconds[task["task_id"]].append(task["duration"])
    medians = {name: statistics.median(samples[1:]) for name, samples in seconds.items() if name != "first"}
    empty = medians.pop("second")
    print(f"\nA task on 1,000 rows. An empty one takes {empty:.2f} s\n\n| | Seconds | More than empty |\n|---|---|---|")
    for name, median in medians.items():
        print(f"| {name} | {median:.2f} | {median - empty:.2f} |")


def run(folder: Path, quick: bool) -> None:
    write_definitions(folder, count := 5 if quick else 200)
    ways = {"airflow-rcf": "rcf", "dag-factory": "dag-factory", "hand-written, unchecked": "hand"}
    env = {"AIRFLOW_HOME": str(folder / "home")}
    contenders = (
        Contender(label, script("peer_dags", way, folder), lambda out: out.splitlines()[-1], env=env)
        for label, way in ways.items()
    )
    race(f"Parsing {count} definitions of eight tasks", *contenders, runs=1 if quick else 3)
    if not quick:
        time_tasks(folder, runs=3)
