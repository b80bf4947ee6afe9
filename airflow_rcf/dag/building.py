"""The DAGs of one dataflow."""

from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote

from airflow.sdk import DAG, Asset, BaseOperator, TaskGroup, TriggerRule

from airflow_rcf.dag.alerts import deadlines, retry_callbacks
from airflow_rcf.dag.form import form
from airflow_rcf.dag.mail import mail_callbacks
from airflow_rcf.dag.operators import OutcomeOperator, ProcessorOperator, ReportOperator, StartOperator
from airflow_rcf.dag.pages import dag_page, task_page
from airflow_rcf.dag.post_process import PostProcessOperator
from airflow_rcf.dag.sensors import SUFFIX, DeliverySensor, FileArrivalSensor
from airflow_rcf.dag.timetable import TriggerTimetable
from airflow_rcf.definition.dataflow import Dataflow
from airflow_rcf.definition.entries import Instance, RunSettings
from airflow_rcf.definition.file_sources import file_source
from airflow_rcf.flows.step import Step

TAG = "rcf"
WATCHER = ".watch"
_RULES = {"OnSuccess": TriggerRule.ALL_SUCCESS, "OnFailure": TriggerRule.ALL_FAILED, "Always": TriggerRule.ALL_DONE}


def build_dags(dataflow: Dataflow, root: Path, dag_arguments: dict[str, Any]) -> list[DAG]:
    """Its DAG, and one that watches for its files if it has a File trigger. `root` holds those it may chain."""
    dag = _empty_dag(dataflow, dag_arguments)
    shared: dict[str, Any] = {"dag": dag, **_names(dataflow)}
    if retries := dataflow.details.max_task_retries:
        shared["retries"] = retries
    if callbacks := retry_callbacks(dataflow):
        shared["on_retry_callback"] = [*callbacks, *_listed(dag.default_args.get("on_retry_callback"))]
    start, groups = StartOperator(task_id="start", **shared), dict[str, TaskGroup]()
    for step in dataflow.steps:
        name = step.key.partition(".")[0]
        if name not in groups:
            groups[name] = TaskGroup(name, group_display_name=step.task, dag=dag)
        first = _add_step(step, dataflow, shared | {"task_group": groups[name]})
        first.set_upstream([dag.task_dict[key] for key in step.after] or start)
    report = ReportOperator(task_id="report", trigger_rule=TriggerRule.ALL_DONE, **shared)
    report.set_upstream([dag.task_dict[key] for key in _ends(dataflow)])
    _add_post_process_tasks(report, dataflow, root, shared)
    # Added last, since Airflow copies a DAG's params into each new task, which doubles the time of a parse.
    dag.params.update({name: param for name, param in form().items() if name not in dag.params})
    is_watched = dataflow.instance.enabled and dataflow.instance.triggers_of("File")
    return [dag, _watcher(dataflow, dag)] if is_watched else [dag]


def timetable_of(instance: Instance, details: RunSettings) -> TriggerTimetable:
    start = datetime.combine(instance.start_date, time(), instance.time_zone) if instance.start_date else None
    is_live = instance.enabled and bool(instance.triggers_of("Time"))
    return TriggerTimetable(instance.ticks(details), is_live, start, instance.catch_up)


def _names(dataflow: Dataflow) -> dict[str, Any]:
    return {"definition": str(dataflow.documents.folder / dataflow.file), "graph": dataflow.graph}


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple | set) else [given] if given else []


def _empty_dag(dataflow: Dataflow, given: dict[str, Any]) -> DAG:
    defaults: dict[str, Any] = {
        "dag_display_name": dataflow.instance.name or dataflow.id,
        "description": dataflow.instance.description,
        "doc_md": dag_page(dataflow),
        "schedule": timetable_of(dataflow.instance, dataflow.details),
        "catchup": False,
        "max_active_runs": 1,
    }
    ours = {"tags": [TAG], "deadline": deadlines(dataflow), **mail_callbacks(dataflow)}
    joined: dict[str, Any] = {name: [*own, *_listed(given.get(name))] or None for name, own in ours.items()}
    return DAG(dataflow.id, **defaults | given | joined)


def _add_step(step: Step, dataflow: Dataflow, shared: dict[str, Any]) -> BaseOperator:
    """Adds the step's task, after a sensor if it waits. Gives the first of them."""
    name = step.key.partition(".")[2]
    task = ProcessorOperator(task_id=name, is_first=step is dataflow.steps[0], **shared)
    task.custom_operator_name, task.doc_md = step.processor.title(), task_page(step)
    if step.is_sink:
        # A name with a scheme would have Airflow import every provider's assets, in each task.
        task.add_outlets([Asset(f"rcf/{quote(dataflow.id)}/{quote(step.key)}", group=TAG)])
    source = file_source(step.processor)
    if source is None or not source.waits:
        return task
    timing = {"timeout": dataflow.details.wait_minutes * 60, "poke_interval": dataflow.details.poll_seconds}
    sensor = FileArrivalSensor(task_id=name + SUFFIX, **timing, **shared)
    sensor.set_downstream(task)
    return sensor


def _ends(dataflow: Dataflow) -> list[str]:
    """The last step, and those that may still be running when a later one has failed."""
    *others, last = dataflow.steps
    ends = []
    for step in others:
        if any(step.key not in later.ancestors for later in dataflow.steps[step.number :]):
            ends.append(step.key)
    return [*ends, last.key]


def _add_post_process_tasks(report: BaseOperator, dataflow: Dataflow, root: Path, shared: dict[str, Any]) -> None:
    """Mail needs no task: the report sends it."""
    for number, task in enumerate(dataflow.instance.post_process_tasks):
        if task.action != "TriggerEmail":
            id, rule = f"report.{task.action}-{number + 1}", _RULES[task.trigger_on]
            report.set_downstream(
                PostProcessOperator(task_id=id, number=number, root=str(root), trigger_rule=rule, **shared)
            )
    if report.downstream_task_ids:
        report.set_downstream(OutcomeOperator(task_id="report.outcome", **shared))


def _watcher(dataflow: Dataflow, watched: DAG) -> DAG:
    """It is never paused by default, and does not look while the DAG that it starts is."""
    dag = DAG(
        dataflow.id + WATCHER,
        dag_display_name=f"{watched.dag_display_name} (File trigger)",
        description=f"Starts {dataflow.id} when its files come.",
        schedule="@continuous",
        start_date=datetime.fromisoformat("2000-01-01T00:00Z"),
        catchup=False,
        max_active_runs=1,
        is_paused_upon_creation=False,
        tags={TAG + WATCHER},
        default_args=watched.default_args,
    )
    # A new run follows a failed one at once, so without the retries a missing connection would spin.
    pace = {"poke_interval": dataflow.details.poll_seconds, "retries": 3, "retry_delay": timedelta(minutes=5)}
    DeliverySensor(task_id="look", dag=dag, mail_to=dataflow.details.mail_to, **pace, **_names(dataflow))
    return dag
